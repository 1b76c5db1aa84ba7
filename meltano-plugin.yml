# For `meltano add tap-mongodb --from-ref <this file>`, with TAP_MONGODB_SOURCE
# set to a wheel or a git URL; see docs/install.md.
name: tap-mongodb
namespace: tap_mongodb
variant: go
label: MongoDB
description: MongoDB and DocumentDB, by _id, whole, or from change streams.
executable: tap-mongodb
pip_url: $TAP_MONGODB_SOURCE
# begin generated
capabilities: [catalog, state, discover, about, activate-version, stream-maps, schema-flattening, batch, structured-logging]
settings:
- {name: mongodb_connection_string, kind: string, sensitive: true, description: "A `mongodb://` or `mongodb+srv://` connection string. Its options reach the driver. With `+srv`, `compressors` defaults to `snappy`; `none` turns it off."}
- {name: database, kind: string, description: "The database to read. Defaults to the one in the connection string."}
- {name: databases, kind: array, description: "Several databases, as names or globs, in place of `database`. An empty list means all but admin, config and local."}
- {name: documentdb_credential_json_string, kind: string, sensitive: true, description: "An AWS Secrets Manager secret, as JSON with `host`, `port`, `username`, `password` and `ssl`. It wins over the connection string."}
- {name: documentdb_credential_json_extra_options, kind: string, description: "Further connection options, as a JSON object such as `{\"tlsCAFile\": \"global-bundle.pem\"}`."}
- {name: username, kind: string, description: "The user name, as typed. It wins over the one in the connection string."}
- {name: password, kind: string, sensitive: true, description: "The password, as typed, with no percent-encoding. It wins over the one in the connection string."}
- {name: tls_ca, kind: string, description: "The certificate authorities to trust, as a path or PEM text. Turns TLS on."}
- {name: tls_certificate_key, kind: string, sensitive: true, description: "The client's certificate and unencrypted private key, as a path or PEM text. Turns TLS on."}
- {name: ssh_tunnel.host, kind: string, description: "The SSH host."}
- {name: ssh_tunnel.port, kind: integer, description: "Its port."}
- {name: ssh_tunnel.username, kind: string, description: "The SSH user."}
- {name: ssh_tunnel.private_key, kind: string, sensitive: true, description: "The user's private key, as a path or PEM text."}
- {name: ssh_tunnel.private_key_password, kind: string, sensitive: true, description: "The passphrase of that key."}
- {name: ssh_tunnel.host_key, kind: string, description: "The host's public key, such as `ssh-ed25519 AAAA…`. Without it, the host must be in `~/.ssh/known_hosts`."}
- {name: filter_collections, kind: array, description: "Only these collections. Each is a name or an anchored regular expression, in any case. Defaults to all."}
- {name: exclude_collections, kind: array, description: "Never these collections, written as in `filter_collections`."}
- {name: prefix, kind: string, description: "Put before each stream's name, with an underscore."}
- {name: replication_method, kind: string, description: "For streams whose catalog entry names no method."}
- {name: start_date, kind: date_iso8601, description: "INCREMENTAL only: the lower bound for ObjectIds, or for a replication key that is a date. UTC unless it has a zone."}
- {name: late_insert_window_seconds, kind: integer, description: "INCREMENTAL only: how far behind the bookmark each run checks for late ObjectIds or dates. Without a replication key, older ids are found by a count, and all are then read again. 0 turns off that count, and the check for ids of other types."}
- {name: operation_types, kind: array, description: "The change events to emit. Those about no document reach only an audit trail."}
- {name: change_stream_pipeline, kind: array, description: "Stages, in Extended JSON, appended to the change stream. They shape events, not snapshots."}
- {name: log_based_key, kind: string, description: "`object_id` (the default) keeps a row for each document: a mirror. `replication_key` keeps a row for each event: an audit trail."}
- {name: allow_modify_change_streams, kind: boolean, description: "On DocumentDB, enable change streams where they are off. AWS charges for them."}
- {name: initial_snapshot, kind: boolean, description: "If false, the first LOG_BASED run begins with the changes from now on. A stream that joins later is read whole."}
- {name: start_at, kind: string, description: "A time or a resume token. A LOG_BASED stream with no bookmark begins there, with no snapshot."}
- {name: on_history_lost, kind: string, description: "What a stream does when the oplog no longer reaches back to its bookmark."}
- {name: follow, kind: boolean, description: "Keep streaming changes until stopped."}
- {name: max_run_seconds, kind: integer, description: "Stop at a checkpoint after this long, with exit code 0. The limit waits for the first checkpoint, and the next run goes on from there."}
- {name: full_document, kind: string, description: "The document of an update: the current one, the one that the event left, or (for an audit trail) none."}
- {name: event_fields, kind: array, description: "More columns for LOG_BASED streams."}
- {name: collections, kind: object, description: "Settings for some collections. Each key is a collection's name or a glob, with or without `database.` before it."}
- {name: warehouse.url, kind: string, sensitive: true, description: "Such as `postgresql://user:password@host/db`."}
- {name: warehouse.schema, kind: string, description: "The tables' schema. Defaults to Meltano's `load_schema`, else `melty`."}
- {name: repair, kind: boolean, description: "Compare the tables at the start of the run, and emit the records and deletes that mend them."}
- {name: resync, kind: object, description: "Documents to emit again, once, with no sweep. Each key is a collection as in `collections`, and each value a filter, or `{}` for all."}
- {name: hash_key, kind: string, sensitive: true, description: "The secret for `hash_fields`."}
- {name: document_layout, kind: string, description: "`object` puts the document in one column. `flat` gives each declared top-level field a column."}
- {name: infer_schema, kind: boolean, description: "With the `flat` layout, every field gets a typed column, and new fields get theirs by themselves."}
- {name: json_mode, kind: string, description: "Plain JSON, or one of the two forms of Extended JSON v2."}
- {name: datetime_conversion, kind: string, description: "A date outside the years 1 to 9999 gets an expanded year, is clamped, or is an error. `datetime_ms` writes every date as milliseconds."}
- {name: keep_nul, kind: boolean, description: "Keep U+0000, which Postgres refuses, instead of writing U+2400."}
- {name: add_record_metadata, kind: boolean, description: "Add the columns `_sdc_extracted_at` and `_sdc_batched_at`."}
- {name: emit_activate_version_messages, kind: boolean, description: "Have the target sweep the rows that a complete snapshot did not write. On by default for FULL_TABLE, views that are read whole, and a LOG_BASED mirror that takes deletes. INCREMENTAL by default sweeps only when a changed filter, field list or key would leave stale rows."}
- {name: batch_config.encoding.format, kind: string, description: "The file format."}
- {name: batch_config.encoding.compression, kind: string, description: "For jsonl and Parquet. Defaults to none."}
- {name: batch_config.storage.root, kind: string, description: "A folder, a `file://` URL or an `s3://` URL. Defaults to a folder in the user's cache directory."}
- {name: batch_config.storage.prefix, kind: string, description: "Put before each file's name."}
- {name: batch_config.storage.params, kind: object, sensitive: true, description: "For S3: `key`, `secret`, `token`, `endpoint_url` and `region_name`."}
- {name: batch_config.batch_size, kind: integer, description: "The most rows in a file. Defaults to 10,000 for jsonl, and 100,000 otherwise."}
- {name: stream_maps, kind: object, description: "Stream maps, as in the Meltano SDK."}
- {name: stream_map_config, kind: object, sensitive: true, description: "The value of `config` in stream map expressions."}
- {name: flattening_enabled, kind: boolean, description: "Expand objects into columns: all of them under `infer_schema`, else those with declared properties."}
- {name: flattening_max_depth, kind: integer, description: "How many levels to expand. Required when flattening is on."}
- {name: flattening_max_key_length, kind: integer, description: "Column names of this length or more are abbreviated."}
- {name: flattening_separator, kind: string, description: "Joins the parts of a flattened name."}
- {name: max_parallelism, kind: integer, description: "The most cursors that scans open at once. Change streams and their snapshots have as many again. Defaults to twice the cores, at most 4; and to 24 for small collections on a distant server."}
# end generated
