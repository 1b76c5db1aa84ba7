// Package singer is the Singer protocol at both ends: catalogs, states, schemas,
// messages, a tap's Writer and a target's Reader. It knows nothing of any
// particular source or destination.
package singer
