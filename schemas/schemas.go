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

// Record holds every column that the tap adds to a stream, in their order.
//
//go:embed record.json
var Record []byte

// State describes one stream's bookmark.
//
//go:embed state.json
var State []byte
