package tap

import (
	"context"
	"fmt"
	"io"
	"strings"

	"tap-mongodb/singer"
	"tap-mongodb/tap/plan"
	"tap-mongodb/tap/table"
)

// Views is --views: it writes the SQL for PostgreSQL views of the selected streams' arrays and documents.
func (t *Tap) Views(ctx context.Context, catalog *singer.Catalog, saved *singer.State, out io.Writer) error {
	p, err := t.plan(ctx, catalog, saved, frozen)
	if err != nil {
		return err
	}
	maker := table.ViewMaker{Extended: t.settings.JSONMode != "plain", Taken: map[string]bool{}}
	questions := make([]plan.Question, len(p.Streams))
	for i, s := range p.Streams {
		questions[i] = s.ViewQuestion()
		for _, output := range s.Outputs {
			maker.Taken[strings.ToLower(plan.TableName(output.Name))] = true
		}
	}
	answers, err := documents{t, ctx}.Survey(questions)
	if err != nil {
		return err
	}
	sql := "BEGIN;\n"
	for i, s := range p.Streams {
		for _, output := range s.Outputs {
			columns, err := s.JSONColumns(output)
			if err != nil {
				t.log.Warn(fmt.Sprintf("%s gets no views: %v", output.Name, err))
			}
			sql += maker.Views(plan.TableName(output.Name), columns, answers[i].All)
		}
	}
	_, err = io.WriteString(out, sql+"\nCOMMIT;\n")
	return err
}
