"""Print the rows of Arrow or Parquet files, and the first file's types, as JSON."""

import json
import sys

import pyarrow as pa
import pyarrow.parquet as pq


def plain(value, arrow_type):
    """Return a value as a RECORD would hold it."""
    if value is None:
        return None
    if isinstance(arrow_type, pa.JsonType):
        return json.loads(value)
    if pa.types.is_timestamp(arrow_type):
        return value.isoformat()
    if pa.types.is_struct(arrow_type):
        return {field.name: plain(value[field.name], field.type) for field in arrow_type}
    return value


def describe(arrow_type):
    if pa.types.is_struct(arrow_type):
        return {field.name: describe(field.type) for field in arrow_type}
    return str(arrow_type)


tables = [pq.read_table(path) if path.endswith(".parquet") else pa.ipc.open_file(path).read_all() for path in sys.argv[1:]]
rows = [plain(row, pa.struct(table.schema)) for table in tables for row in table.to_pylist()]
json.dump({"rows": rows, "types": describe(pa.struct(tables[0].schema))}, sys.stdout)
