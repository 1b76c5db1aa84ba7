default_environment: dev
send_anonymous_usage_stats: false
environments:
- name: dev
plugins:
  extractors:
  - name: tap-mongodb
    namespace: tap_mongodb
    pip_url: .
    executable: tap-mongodb
    # Discovery is quick, and so new collections are seen at once.
    use_cached_catalog: false
    # The tap's own settings are made from schemas/settings.json by `make generate`.
    # begin generated
    capabilities: [catalog, state, discover, about, activate-version, stream-maps, schema-flattening, batch, structured-logging]
    settings:
    - {name: mongodb_connection_string, kind: string, sensitive: true}
    - {name: database, kind: string}
    - {name: databases, kind: array}
    - {name: documentdb_credential_json_string, kind: string, sensitive: true}
    - {name: documentdb_credential_json_extra_options, kind: string}
    - {name: username, kind: string}
    - {name: password, kind: string, sensitive: true}
    - {name: tls_ca, kind: string}
    - {name: tls_certificate_key, kind: string, sensitive: true}
    - {name: ssh_tunnel.host, kind: string}
    - {name: ssh_tunnel.port, kind: integer}
    - {name: ssh_tunnel.username, kind: string}
    - {name: ssh_tunnel.private_key, kind: string, sensitive: true}
    - {name: ssh_tunnel.private_key_password, kind: string, sensitive: true}
    - {name: ssh_tunnel.host_key, kind: string}
    - {name: filter_collections, kind: array}
    - {name: exclude_collections, kind: array}
    - {name: prefix, kind: string}
    - {name: replication_method, kind: string}
    - {name: start_date, kind: date_iso8601}
    - {name: late_insert_window_seconds, kind: integer}
    - {name: operation_types, kind: array}
    - {name: change_stream_pipeline, kind: array}
    - {name: log_based_key, kind: string}
    - {name: allow_modify_change_streams, kind: boolean}
    - {name: initial_snapshot, kind: boolean}
    - {name: start_at, kind: string}
    - {name: on_history_lost, kind: string}
    - {name: follow, kind: boolean}
    - {name: max_run_seconds, kind: integer}
    - {name: full_document, kind: string}
    - {name: event_fields, kind: array}
    - {name: collections, kind: object}
    - {name: warehouse.url, kind: string, sensitive: true}
    - {name: warehouse.schema, kind: string}
    - {name: repair, kind: boolean}
    - {name: resync, kind: object}
    - {name: hash_key, kind: string, sensitive: true}
    - {name: document_layout, kind: string}
    - {name: infer_schema, kind: boolean}
    - {name: json_mode, kind: string}
    - {name: datetime_conversion, kind: string}
    - {name: keep_nul, kind: boolean}
    - {name: add_record_metadata, kind: boolean}
    - {name: emit_activate_version_messages, kind: boolean}
    - {name: batch_config.encoding.format, kind: string}
    - {name: batch_config.encoding.compression, kind: string}
    - {name: batch_config.storage.root, kind: string}
    - {name: batch_config.storage.prefix, kind: string}
    - {name: batch_config.storage.params, kind: object, sensitive: true}
    - {name: batch_config.batch_size, kind: integer}
    - {name: stream_maps, kind: object}
    - {name: stream_map_config, kind: object, sensitive: true}
    - {name: flattening_enabled, kind: boolean}
    - {name: flattening_max_depth, kind: integer}
    - {name: flattening_max_key_length, kind: integer}
    - {name: flattening_separator, kind: string}
    - {name: max_parallelism, kind: integer}
    # end generated

  # A mirror of each collection, kept up from change streams.
  - name: tap-mongodb-cdc
    inherit_from: tap-mongodb
    config:
      replication_method: LOG_BASED

  # For targets that read jsonl batch files, as target-postgres does.
  - name: tap-mongodb-bulk
    inherit_from: tap-mongodb
    config:
      batch_config:
        encoding:
          format: jsonl
        storage:
          root: $MELTANO_PROJECT_ROOT/.meltano/batches

  loaders:
  - name: target-postgres
    namespace: target_postgres
    pip_url: meltanolabs-target-postgres==0.8.1
    executable: target-postgres
    capabilities: [about, activate-version, batch, stream-maps, schema-flattening, structured-logging]
    settings:
    - {name: host, value: localhost}
    - {name: port, kind: integer, value: 5432}
    - {name: user}
    - {name: password, sensitive: true}
    - {name: database}
    - {name: default_target_schema, value: $MELTANO_EXTRACT__LOAD_SCHEMA}
    - {name: use_copy, kind: boolean}
    config:
      use_copy: true

  # The same tables and settings, loaded by this checkout's own loader.
  - name: target-postgres-fast
    namespace: target_postgres_fast
    pip_url: .
    executable: target-postgres-fast
    # The loader's settings are made from schemas/loader.json by `make generate`.
    # begin loader
    capabilities: [about, activate-version, batch, hard-delete, target-schema, structured-logging]
    settings:
    - {name: host, kind: string}
    - {name: port, kind: integer}
    - {name: user, kind: string}
    - {name: password, kind: string, sensitive: true}
    - {name: database, kind: string}
    - {name: sqlalchemy_url, kind: string, sensitive: true}
    - {name: default_target_schema, kind: string, value: $MELTANO_EXTRACT__LOAD_SCHEMA}
    - {name: add_record_metadata, kind: boolean}
    - {name: activate_version, kind: boolean}
    - {name: hard_delete, kind: boolean}
    - {name: validate_records, kind: boolean}
    - {name: load_method, kind: string}
    - {name: interpret_content_encoding, kind: boolean}
    - {name: max_parallelism, kind: integer}
    - {name: ssl_enable, kind: boolean}
    - {name: ssl_mode, kind: string}
    - {name: ssl_certificate_authority, kind: string}
    - {name: ssl_client_certificate_enable, kind: boolean}
    - {name: ssl_client_certificate, kind: string}
    - {name: ssl_client_private_key, kind: string, sensitive: true}
    - {name: ssh_tunnel.enable, kind: boolean}
    - {name: ssh_tunnel.host, kind: string}
    - {name: ssh_tunnel.port, kind: integer}
    - {name: ssh_tunnel.username, kind: string}
    - {name: ssh_tunnel.private_key, kind: string, sensitive: true}
    - {name: ssh_tunnel.private_key_password, kind: string, sensitive: true}
    - {name: ssh_tunnel.host_key, kind: string}
    - {name: process_activate_version_messages, kind: boolean}
    - {name: stream_maps, kind: object}
    - {name: flattening_enabled, kind: boolean}
    # end loader

  - name: target-jsonl
    namespace: target_jsonl
    pip_url: target-jsonl==0.1.4
    executable: target-jsonl
    settings:
    - {name: destination_path, value: output}
    - {name: do_timestamp_file, kind: boolean, value: false}
