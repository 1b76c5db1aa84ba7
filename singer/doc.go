// Package singer is the Singer protocol at both ends: config, catalog and state
// files, messages, a tap's Writer, a target's Reader, and logs as Meltano reads
// them. It knows nothing of any particular source or destination.
package singer
