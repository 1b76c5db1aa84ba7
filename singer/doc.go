// Package singer is the tap's side of the Singer protocol: config, catalog and
// state files, messages, the one writer of stdout, and logs as Meltano reads
// them. It knows nothing of any particular source.
package singer
