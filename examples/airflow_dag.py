"""Spreads one load of tap-mongodb over Airflow's workers. A DAG run is one round, and triggers the next until the load is done.

Each worker needs `meltano` on its PATH, and MELTANO_PROJECT_ROOT naming its own installed copy of the project.
All copies use one state backend. See docs/parts.md.
"""

import hashlib
import json
import os
import re
import subprocess
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.sdk import Param, TriggerRule, dag, get_current_context, task
from airflow.sdk.exceptions import AirflowFailException

DAG_ID = "tap_mongodb_load"
ENVIRONMENT = "dev"
TAP = "tap-mongodb"
LOADER = "target-postgres-fast"
STATE_ID_SUFFIX = ""  # the state_id_suffix of the environment or the pipeline, if it has one

PIPELINE = f"{ENVIRONMENT}:{TAP}-to-{LOADER}"
STATE_ID = f"{PIPELINE}:{STATE_ID_SUFFIX}" if STATE_ID_SUFFIX else PIPELINE
# `meltano run` tells a loader these about the tap, and `meltano invoke` does not. The first names the target schema.
TAP_VARIABLES = ["MELTANO_EXTRACT__LOAD_SCHEMA", "MELTANO_EXTRACTOR_NAME", "MELTANO_EXTRACTOR_NAMESPACE"]

Json = dict[str, Any]


def meltano(*arguments: str | Path, stdin: str = "", env: dict[str, str] | None = None) -> str:
    """Returns stdout. Meltano's log goes to the task's."""
    return subprocess.run(
        ["meltano", *arguments],
        cwd=os.environ["MELTANO_PROJECT_ROOT"],
        env={**os.environ, "MELTANO_ENVIRONMENT": ENVIRONMENT, **(env or {})},
        input=stdin,
        stdout=subprocess.PIPE,
        encoding="utf-8",
        check=True,
    ).stdout


def invoke(*arguments: str | Path, stdin: str = "", env: dict[str, str] | None = None) -> str:
    """Only for tasks that run alone: calls share .meltano/run/<plugin>, while each `meltano run` has its own folder."""
    return meltano("invoke", "--no-install", *arguments, stdin=stdin, env=env)


def run_pipeline(suffix: str) -> None:
    seconds, prefix = get_current_context()["params"]["round_seconds"], re.sub(r"\W", "_", TAP).upper()
    env = {f"{prefix}_MAX_RUN_SECONDS": str(seconds), f"{prefix}_FOLLOW": "false"}
    options = [f"--state-id-suffix={suffix}"] if suffix else []
    # A killed try leaves its job marked as running, hence --force.
    meltano("run", "--no-install", "--force", "--refresh-catalog", "--state-strategy=overwrite", *options, TAP, LOADER, env=env)


def get_state(state_id: str) -> Json:
    state: Json = json.loads(meltano("state", "get", state_id)).get("singer_state", {})
    return state


def set_states(states: dict[str, Json]) -> None:
    entries = {state_id: {"completed": {"singer_state": state}, "partial": {}} for state_id, state in states.items()}
    meltano("state", "import", stdin=json.dumps(entries))


def is_selected(entry: Json) -> bool:
    return all(each["metadata"].get("selected", True) for each in entry["metadata"] if not each["breadcrumb"])


def is_finished(bookmark: Json) -> bool:
    return bookmark["snapshot"] == "complete" and not bookmark["ranges"] and not bookmark["rescans"]


def has_read_its_increment(bookmark: Json) -> bool:
    """Judges a merged bookmark. Where ids arrive in no order, the catch-up may begin to read them all again."""
    has_begun = bookmark.get("snapshot") in ("first_running", "running", "complete")
    return has_begun and bookmark["method"] == "INCREMENTAL" and not bookmark["ranges"] and not bookmark["rescans"]


def position(bookmark: Json) -> Json:
    """Names a snapshot and what is left of it. A part's bookmark counts the shares of the other parts too."""
    ranges = [ids for share in [bookmark, *bookmark.get("elsewhere", [])] for ids in share["ranges"]]
    left = sorted(json.dumps(each, sort_keys=True) for each in ranges + bookmark["rescans"])
    return {"version": bookmark["version"], "left": hashlib.sha256("".join(left).encode()).hexdigest()}


def has_advanced(before: Json, after: Json) -> bool:
    """A snapshot that began again has not: an oplog that is too short would have it do so in every round."""
    return bool(before["version"] in (0, after["version"]) and before["left"] != after["left"])


@task
def split() -> list[int]:
    context = get_current_context()
    numbers = list(range(1, context["params"]["parts"] + 1))
    printed = invoke(*(f"--print-var={name}" for name in TAP_VARIABLES), "--refresh-catalog", "--dump=catalog", TAP)
    *variables, catalog = printed.split("\n", len(TAP_VARIABLES))
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "catalog.json").write_text(catalog, encoding="utf-8")
        (folder / "state.json").write_text(json.dumps(get_state(STATE_ID)))
        inputs = [f"--state={folder / 'state.json'}", f"--catalog={folder / 'catalog.json'}"]
        messages = invoke(TAP, *inputs, "--split", str(len(numbers)), "--parts", folder)
        parts = {f"{PIPELINE}:part-{n}": json.loads((folder / f"part-{n}.json").read_bytes()) for n in numbers}
    confirmed = invoke(LOADER, stdin=messages, env=dict(line.split("=", 1) for line in variables))
    set_states({STATE_ID: json.loads(confirmed.strip().split("\n")[-1]), **parts})

    # A missing or deselected collection keeps its bookmark, which no round would finish.
    wanted = {entry["tap_stream_id"] for entry in json.loads(catalog)["streams"] if is_selected(entry)}
    bookmarks = parts[f"{PIPELINE}:part-1"].get("bookmarks", {})
    context["ti"].xcom_push("positions", {stream: position(bookmarks[stream]) for stream in wanted & bookmarks.keys()})
    return numbers


@task
def load_part(number: int) -> None:
    """Meltano saves each state that the loader confirms, so a retry goes on from there."""
    run_pipeline(f"part-{number}")


@task(trigger_rule=TriggerRule.ALL_DONE)
def merge(numbers: list[int] | None) -> None:
    """Runs after failed parts too: what they have left stays to be read."""
    if not numbers:
        raise AirflowFailException("The split failed, so the saved parts may be those of an earlier round.")
    with TemporaryDirectory() as folder:
        for n in numbers:
            Path(folder, f"part-{n}.json").write_text(json.dumps(get_state(f"{PIPELINE}:part-{n}")))
        merged = json.loads(invoke(TAP, "--merge", "--parts", folder))
    set_states({STATE_ID: merged})
    read = [stream for stream, bookmark in merged.get("bookmarks", {}).items() if has_read_its_increment(bookmark)]
    get_current_context()["ti"].xcom_push("read", read)


@task
def catch_up() -> None:
    run_pipeline(STATE_ID_SUFFIX)


@task.short_circuit
def plan_next_round() -> Json | None:
    """Returns the next round's parameters, or None once the load is done."""
    context = get_current_context()
    params, before = context["params"], context["ti"].xcom_pull(task_ids="split", key="positions")
    bookmarks = get_state(STATE_ID).get("bookmarks", {})
    # FULL_TABLE begins again in each round, so a stream that has finished once stays finished.
    due = before.keys() - set(params["finished"])
    read = context["ti"].xcom_pull(task_ids="merge", key="read")
    finished = {stream for stream in due if stream in read or is_finished(bookmarks[stream])}
    if finished == due:
        print("The load is done.")
        return None
    if not finished and not any(has_advanced(before[stream], position(bookmarks[stream])) for stream in due):
        raise AirflowFailException(f"This round made no progress on: {', '.join(sorted(due))}")
    return {**params, "finished": sorted(finished.union(params["finished"]))}


@dag(
    dag_id=DAG_ID,
    schedule=None,
    max_active_runs=1,  # a part must never overlap another round's catch-up
    default_args={"retries": 3, "retry_delay": timedelta(seconds=10)},
    params={
        "parts": Param(8, type="integer", minimum=1, maximum=256, description="How many pipelines share the load."),
        "round_seconds": Param(3600, type="integer", minimum=1, description="The limit of each part, and of the catch-up."),
        "finished": Param([], type="array", description="The streams that earlier rounds have finished. Leave it empty."),
    },
)
def load() -> None:
    numbers, params = split(), plan_next_round()
    next_round = TriggerDagRunOperator(task_id="next_round", trigger_dag_id=DAG_ID, conf=params)  # type: ignore[arg-type]
    load_part.expand(number=numbers) >> merge(numbers) >> catch_up() >> params >> next_round  # type: ignore[arg-type]


load()
