package changes

import (
	"slices"

	"tap-mongodb/tap/plan"
	"tap-mongodb/tap/raw"
	"tap-mongodb/tap/source"
	"tap-mongodb/tap/streammap"
)

// withoutOverwritten leaves out each edit of a document that a later event is
// about too, where a table has only a document's last row. A hot document would
// otherwise be looked up and written whole for each of its updates.
func withoutOverwritten(s *plan.Stream, events []*source.Event) []*source.Event {
	hasOtherKey := slices.ContainsFunc(s.Outputs, func(output *streammap.Output) bool { return !isKeyedByID(output) })
	if len(events) < 2 || s.Audit || hasOtherKey || len(s.Settings.EventFields) > 0 || s.Digests.EventFilter != "" {
		return events
	}
	last := map[raw.Key]*source.Event{}
	for _, event := range events {
		if isEdit(event) || (event.Operation == "delete" && len(last) > 0) {
			last[raw.KeyOf(event.ID)] = event
		}
	}
	return slices.DeleteFunc(events, func(event *source.Event) bool { return isEdit(event) && last[raw.KeyOf(event.ID)] != event })
}

func isKeyedByID(output *streammap.Output) bool {
	return len(output.Keys) == 1 && (output.Keys[0] == "object_id" || output.Keys[0] == "_id") && output.Copies(output.Keys[0])
}

func isEdit(event *source.Event) bool {
	return event.Operation == "update" || event.Operation == "replace"
}
