// Package schemas embeds the JSON Schemas that are the one source for
// validation, defaults, --about, the plugin definition and the settings page.
package schemas

import _ "embed"

// Settings describes the configuration. Beside the standard keywords it uses
// "secret" for values that are never shown, and "verbatim" for text whose
// surrounding spaces count.
//
//go:embed settings.json
var Settings []byte

// LoaderSettings describes the configuration of target-postgres-fast, with the
// same keywords and "keepEmpty", for text that is set even when it is empty.
// Settings with no description are target-postgres's, and have no effect here.
//
//go:embed loader.json
var LoaderSettings []byte

// Record holds every column that the tap adds to a stream, in their order.
//
//go:embed record.json
var Record []byte

// State describes one stream's bookmark.
//
//go:embed state.json
var State []byte
