package streammap_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"unicode/utf8"

	"tap-mongodb/singer"
	. "tap-mongodb/singer/singertest"
	"tap-mongodb/tap/streammap"
)

const source = `{"properties": {"id": {"type": "string"}, "document": {"type": ["object", "null"]}, "_sdc_deleted_at": {"type": ["string", "null"]}}}`

func outputs(maps string) ([]*streammap.Output, error) {
	compiled, err := streammap.Settings{StreamMaps: singer.Members([]byte(maps))}.Compile()
	if err != nil {
		return nil, err
	}
	return compiled.For("c", "c", singer.Schema(source), []string{"id"}, streammap.Fields{})
}

func evaluate(t *testing.T, expression, document string) (string, error) {
	mapped, err := outputs(fmt.Sprintf(`{"c": {"__else__": null, "v": %s}}`, singer.Quote(expression)))
	Check(t, err)
	record, _, err := mapped[0].NewMapper().Append(nil, []byte(`{"id":"1","document":`+document+`}`), false)
	return string(singer.Members(record).Get("v")), err
}

func TestAMissingFieldGivesNull(t *testing.T) {
	for _, expression := range []string{
		"document['a']", "document.a.b[0]", "md5(document['a'])", "str(document.a)", "int(document.a) + 1", "document.a.lower()[:2]",
		"f'{document.a}!'", "[x for x in document.a]", "document.get('a')", "document.a.year", "json.dumps(document.a)", "len(document.a) > 1",
		"'%s' % document.a", "'x' in document.a", "','.join(document.a)", "float(document.a)", "-document.a",
	} {
		for _, document := range []string{`{}`, `{"a":null}`, `null`} {
			value, err := evaluate(t, expression, document)
			Check(t, err)
			Equal(t, "null", value)
		}
	}
	for expression, want := range map[string]string{"bool(document.a is None)": "true", "int(document.get('a', 5))": "5", "document.a or 'none'": `"none"`} {
		value, err := evaluate(t, expression, `null`)
		Check(t, err)
		Equal(t, want, value)
	}
}

func TestAValueTakesAFormThatItsColumnAllows(t *testing.T) {
	for expression, want := range map[string]string{"document.n": `"1"`, "document.n > 0": `"true"`, "int(document.n)": "1", "{1: 'one'}[document.n]": `"one"`, "document.o": `"{\"k\":[1]}"`, "{'o': document.o}": `{"o":{"k":[1]}}`} {
		value, err := evaluate(t, expression, `{"n":1,"o":{"k":[1]}}`)
		Check(t, err)
		Equal(t, want, value)
	}
}

func TestAColumnOfUnknownTypeIsText(t *testing.T) {
	mapped, err := outputs(`{"c": {"v": "document.n"}}`)
	Check(t, err)
	Equal(t, `{"type":["string","null"]}`, string(mapped[0].Schema.Properties().Get("v")))

	maps, err := streammap.Settings{Flatten: true, MaxDepth: new(1), MaxKeyLength: 255, Separator: "__"}.Compile()
	Check(t, err)
	mapped, err = maps.For("c", "c", singer.Schema(`{"properties": {"any": {}}}`), nil, streammap.Fields{})
	Check(t, err)
	Equal(t, `{"properties":{"any":{"type":["string","null"]}}}`, string(mapped[0].Schema))
	record, _, err := mapped[0].NewMapper().Append(nil, []byte(`{"any":1.5}`), false)
	Check(t, err)
	Equal(t, `{"any":"1.5"}`, string(record))
}

func TestFlatteningPutsWhatDoesNotFitInTheOverflow(t *testing.T) {
	maps, err := streammap.Settings{
		StreamMaps: singer.Members([]byte(`{"c": {"tags": "','.join(self)"}}`)), Flatten: true, MaxDepth: new(2), MaxKeyLength: 255, Separator: "__",
	}.Compile()
	Check(t, err)
	mapped, err := maps.For("c", "c", singer.Schema(`{"properties": {"tags": {"type": "array"}, "d": {"type": "object", "properties": {
		"n": {"type": ["integer", "null"]}, "o": {"type": "object", "properties": {}}}}}}`), nil, streammap.Fields{})
	Check(t, err)
	Equal(t, []string{"tags", "d__n", "_overflow"}, mapped[0].Schema.Properties().Names())
	mapper := mapped[0].NewMapper()
	for _, c := range [][2]string{
		{`{"tags":["a","b"],"d":{"n":"x","o":5}}`, `{"tags":"a,b","d__n":null,"d__o":null,"_overflow":"{\"d__n\":\"x\",\"d__o\":5}"}`},
		{`{"tags":[],"d":{"n":1}}`, `{"tags":"","d__n":1,"_overflow":null}`},
	} {
		record, _, err := mapper.Append(nil, []byte(c[0]), false)
		Check(t, err)
		Equal(t, c[1], string(record))
	}
}

func TestARenamedColumnKeepsEveryDigit(t *testing.T) {
	maps, err := streammap.Settings{StreamMaps: singer.Members([]byte(`{"c": {"amount": "total", "total": null}}`))}.Compile()
	Check(t, err)
	mapped, err := maps.For("c", "c", singer.Schema(`{"properties": {"total": {"type": ["number", "null"]}}}`), nil, streammap.Fields{})
	Check(t, err)
	record, _, err := mapped[0].NewMapper().Append(nil, []byte(`{"total":12345678901234567890.12}`), false)
	Check(t, err)
	Equal(t, `{"amount":12345678901234567890.12}`, string(record))
}

func TestAResultThatItsColumnCannotTakeIsAnError(t *testing.T) {
	for _, expression := range []string{"int(document.n) / 2", "bool(document.n) and 'MARK'", "datetime.date.today().year", "[1] and 'MARK'[0:4]"} {
		_, err := evaluate(t, expression, `{"n":3}`)
		Contains(t, fmt.Sprint(err), "stream map c, v:", "does not fit", "str()")
		Lacks(t, err.Error(), "MARK")
	}
}

func TestAWrongValueIsAnErrorThatDoesNotShowIt(t *testing.T) {
	for _, expression := range []string{"int(document.a)", "float(document.a)", "document.a + 1", "document.a.date()", "json.loads(document.a)", "document.z is None and document.a > 5"} {
		_, err := evaluate(t, expression, `{"a":"MARK"}`)
		Contains(t, fmt.Sprint(err), "stream map c, v:")
		Lacks(t, err.Error(), "MARK")
	}
}

func TestADecimal128IsNotCalculatedWithAsText(t *testing.T) {
	run := func(expression string) (string, error) {
		mapped, err := outputs(fmt.Sprintf(`{"c": {"v": %s}}`, singer.Quote(expression)))
		Check(t, err)
		mapper := mapped[0].NewMapper()
		mapper.RecognizeDecimals(func(text string) bool { return text == "9.50" || text == "10" })
		record, _, err := mapper.Append(nil, []byte(`{"id":"1","document":{"price":"9.50","tax":"10","area":"47","phone":"555"}}`), false)
		return string(singer.Members(record).Get("v")), err
	}
	for _, expression := range []string{
		"document.price * 2", "2 * document.tax", "document.price + document.tax", "document.price > document.tax", "document.price > '10'",
		"max(document.price, document.tax)", "sorted([document.price, document.tax])",
	} {
		_, err := run(expression)
		Contains(t, fmt.Sprint(err), "Decimal128", "float()")
	}
	for expression, want := range map[string]string{
		"float(document.price) * 2": "19.0", "f'{document.price}{document.tax}'": `"9.5010"`, "document.price + ' EUR'": `"9.50 EUR"`,
		"document.area + document.phone": `"47555"`, "bool(document.area < document.phone)": "true",
	} {
		value, err := run(expression)
		Check(t, err)
		Equal(t, want, value)
	}
}

func TestWhatCannotRunIsRefusedByName(t *testing.T) {
	for definition, want := range map[string]string{
		`{"v": "fake.name()"}`:                  "fake.name is not supported",
		`{"v": "open('x')"}`:                    "open is not supported",
		`{"v": "id.casefold()"}`:                "casefold is not supported",
		`{"v": "datetime.timedelta(days=1)"}`:   "datetime.timedelta is not supported",
		`{"v": "2 ** 3"}`:                       "**",
		`{"v": "1 < 2 < 3"}`:                    "chained",
		`{"v": "f'{id:>5}'"}`:                   "{id:>5}",
		`{"v": "'%.2f' % 1"}`:                   "%.2f",
		`{"v": "md5(email)"}`:                   "email is not defined",
		`{"v": "json.dumps(id, indent=2)"}`:     "indent of json.dumps",
		`{"v": "id is document"}`:               "only before None, True or False",
		`{"v": "id.istitle()"}`:                 "istitle is not supported",
		`{"v": "id.strftime('%c')"}`:            "%c of strftime",
		`{"v": 5}`:                              "expression in quotes",
		`{"password": "__NULL__"}`:              "password is not a column",
		`{"id": null}`:                          "key property id",
		`{"__filtre__": "True"}`:                "the nearest is __filter__",
		`{"__key_properties__": ["elsewhere"]}`: "key property elsewhere",
	} {
		_, err := outputs(`{"c": ` + definition + `}`)
		Contains(t, fmt.Sprint(err), "stream_maps.c: ", want)
	}
}

// An expression is refused, fails on a record, or gives valid JSON.
func FuzzExpression(f *testing.F) {
	for _, seed := range []string{
		"md5(document['a'].lower()[1:-1])", "f'{document.n}-{id}'.zfill(9)", "[x * 2 for x in document.l if x is not None]",
		"'%s' % document.f if 'a' in document else {'k': (1, 2)}", "json.dumps(document, sort_keys=True).split(',', maxsplit=1)",
		"document.at.strftime('%Y') + str(datetime.datetime.fromisoformat(document.at).year)", "document.get('o', {}).items()", "int('7') == True",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, expression string) {
		mapped, err := outputs(fmt.Sprintf(`{"c": {"v": %s}}`, singer.Quote(expression)))
		if err != nil {
			return
		}
		const record = `{"id":"1","document":{"a":"Grüße","n":3,"f":1.5,"l":[1,null],"o":{"k":[]},"at":"2024-01-02T03:04:05+00:00"}}`
		if text, _, err := mapped[0].NewMapper().Append(nil, []byte(record), false); err == nil && (!json.Valid(text) || !utf8.Valid(text)) {
			t.Fatalf("%q", text)
		}
	})
}
