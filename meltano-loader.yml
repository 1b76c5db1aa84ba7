# For `meltano add target-postgres-fast --from-ref <this file>`,
# with TAP_MONGODB_SOURCE set to a wheel or a git URL; see docs/install.md.
name: target-postgres-fast
namespace: target_postgres_fast
variant: go
label: PostgreSQL
description: PostgreSQL, by COPY, with the settings and tables of MeltanoLabs' target-postgres.
executable: target-postgres-fast
pip_url: $TAP_MONGODB_SOURCE
# begin loader
capabilities: [about, activate-version, batch, hard-delete, target-schema, structured-logging]
settings:
- {name: host, kind: string, description: "The server's name or address, or the folder of its socket."}
- {name: port, kind: integer, description: "Its port."}
- {name: user, kind: string, description: "The user name."}
- {name: password, kind: string, sensitive: true, description: "The password, as typed."}
- {name: database, kind: string, description: "The database. Defaults to the user's name."}
- {name: sqlalchemy_url, kind: string, sensitive: true, description: "A URL such as `postgresql://user:password@host/db?sslmode=require`, in place of the settings above and the `ssl_` ones."}
- {name: default_target_schema, kind: string, value: $MELTANO_EXTRACT__LOAD_SCHEMA, description: "The schema of the tables. If it is empty, a stream `a-b` goes to the schema `a`, and others to the user's current schema."}
- {name: add_record_metadata, kind: boolean, description: "Add the seven `_sdc_` columns."}
- {name: activate_version, kind: boolean, description: "Sweep rows of older versions at an ACTIVATE_VERSION message. It needs `add_record_metadata`."}
- {name: hard_delete, kind: boolean, description: "Remove deleted and swept rows, in place of setting `_sdc_deleted_at`."}
- {name: validate_records, kind: boolean, description: "Stop at a value that neither its column nor its SCHEMA allows. If off, the column becomes text."}
- {name: load_method, kind: string, description: "As in target-postgres, the first two both upsert a stream with keys and append one without. `overwrite` is refused."}
- {name: interpret_content_encoding, kind: boolean, description: "Store strings whose `contentEncoding` is `base16` as bytea."}
- {name: max_parallelism, kind: integer, description: "The most connections that write rows. One more creates and changes tables."}
- {name: ssl_enable, kind: boolean, description: "Apply `ssl_mode`. If off, TLS is used where the server offers it, unverified."}
- {name: ssl_mode, kind: string, description: "As libpq's `sslmode`."}
- {name: ssl_certificate_authority, kind: string, description: "The authorities to trust, as a path or PEM text. Defaults to `~/.postgresql/root.crt`, else the system's."}
- {name: ssl_client_certificate_enable, kind: boolean, description: "Log in with a client certificate."}
- {name: ssl_client_certificate, kind: string, description: "That certificate, as a path or PEM text."}
- {name: ssl_client_private_key, kind: string, sensitive: true, description: "Its unencrypted key, as a path or PEM text."}
- {name: ssh_tunnel.enable, kind: boolean, description: "Use the tunnel."}
- {name: ssh_tunnel.host, kind: string, description: "The SSH host."}
- {name: ssh_tunnel.port, kind: integer, description: "Its port."}
- {name: ssh_tunnel.username, kind: string, description: "The SSH user."}
- {name: ssh_tunnel.private_key, kind: string, sensitive: true, description: "The user's private key, as a path or PEM text."}
- {name: ssh_tunnel.private_key_password, kind: string, sensitive: true, description: "The passphrase of that key."}
- {name: ssh_tunnel.host_key, kind: string, description: "The host's public key, such as `ssh-ed25519 AAAA…`. Without it, the host must be in `~/.ssh/known_hosts`."}
- {name: process_activate_version_messages, kind: boolean, description: "If off, the same as `activate_version` off."}
- {name: stream_maps, kind: object, description: "Refused unless empty. Set it on the tap, or use a mapper."}
- {name: flattening_enabled, kind: boolean, description: "Refused if on. Set it on the tap, or use a mapper."}
# end loader
