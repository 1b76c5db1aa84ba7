"""Print Python's result for each expression on each document, one line apiece."""

import datetime
import hashlib
import json
import math
import sys
from typing import Any


def plain(value: Any) -> Any:
    """Return a result as a record would hold it."""
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if isinstance(value, datetime.date):
        return value.isoformat()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, str) or not hasattr(value, "__iter__"):
        return value
    return [plain(item) for item in value]


def main() -> None:
    """Read the groups of cases from stdin."""
    names = {
        "datetime": datetime,
        "json": json,
        "md5": lambda text: hashlib.md5(text.encode()).hexdigest(),
        "sha256": lambda text: hashlib.sha256(text.encode()).hexdigest(),
    }
    lines = []
    for group in json.load(sys.stdin.buffer):
        documents = [json.loads(text) for text in group["Documents"]]
        for document in documents:
            if "at" in document:
                document["at"] = datetime.datetime.fromisoformat(document["at"])
        for expression in group["Expressions"]:
            code = compile(expression, "map", "eval")
            for document in documents:
                try:
                    result = plain([eval(code, names | document)])
                    lines.append(json.dumps(result, separators=(",", ":")))
                except Exception:
                    lines.append("error")
    sys.stdout.write("\n".join(lines))


main()
