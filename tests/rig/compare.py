"""Compares two `ASCEND_PROFILER_OUTPUT` folders value by value. Rows are compared in any order."""

import csv
import json
import sqlite3
from collections import Counter
from contextlib import closing
from decimal import Decimal, InvalidOperation

# torch_npu works some times out in doubles of microseconds since 1970, which are 0.25 apart, and subtracts them.
TOLERANCE = Decimal("0.5")
# Those that docs/migrating.md lists under "PyTorch profiles".
KNOWN_DIFFERENCES = {("StepTraceTime", "free"), ("StepTraceTime", "stage")}
# They say how the file was made, or only give names to the numbers in other tables.
BOOKKEEPING = ("META_DATA", "STRING_IDS", "ENUM_", "CONNECTION_IDS", "PYTORCH_CALLCHAINS")
# Columns that hold an id in STRING_IDS, and those whose ids each writer numbers in its own way.
NAMES = {"name", "opType", "taskType", "component", "opState", "hf32Eligible", "attrInfo", "message", "opName"}
NAMES |= {f"{side}{what}" for side in ("input", "output") for what in ("Shapes", "DataTypes", "Dtypes", "Formats")}
NAMES |= {"domainId", "category", "moduleName", "metricName", "gridDim", "blockDim"}
OWN_IDS = {"connectionId", "callchainId", "globalTaskId"}


def value(cell):
    try:
        number = Decimal(str(cell).strip())
    except InvalidOperation:
        return str(cell).strip()
    return number if number.is_finite() else str(cell)


def csv_tables(path):
    with path.open(newline="") as file:
        yield path.name, list(csv.DictReader(file))


def timeline_tables(path):
    events = json.loads(path.read_text(), parse_float=str)
    for phase, kind in [("X", "spans"), ("s", "arrow starts"), ("f", "arrow ends"), ("C", "counters")]:
        keys = ["name", "cat", "pid", "tid", "ts", "dur"]
        yield f"{path.name} {kind}", [{key: e.get(key, "") for key in keys} for e in events if e["ph"] == phase]


def database_tables(path):
    with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as database:
        database.row_factory = sqlite3.Row
        tables = [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        texts = dict(map(tuple, database.execute("SELECT id, value FROM STRING_IDS"))) if "STRING_IDS" in tables else {}
        for table in (table for table in tables if not table.startswith(BOOKKEEPING)):
            rows = [dict(row) for row in database.execute(f"SELECT * FROM {table}")]
            yield (
                table,
                [{k: texts.get(v, v) if k in NAMES else v for k, v in row.items() if k not in OWN_IDS} for row in rows],
            )


def tables(folder):
    readers = {"*.csv": csv_tables, "trace_view.json": timeline_tables, "*.db": database_tables}
    return {name: rows for glob, read in readers.items() for path in folder.glob(glob) for name, rows in read(path)}


def unmatched(theirs, ours):
    """The rows of each side that the other has no equal for."""
    theirs, ours = Counter(theirs), Counter(ours)
    sides = [sorted(rest.elements(), key=str) for rest in (theirs - ours, ours - theirs)]
    if len(sides[0]) != len(sides[1]):
        return sides

    def is_near(one, other):
        return one == other or (
            isinstance(one, Decimal) and isinstance(other, Decimal) and abs(one - other) <= TOLERANCE
        )

    apart = [pair for pair in zip(*sides) if not all(map(is_near, *pair))]
    return [[pair[side] for pair in apart] for side in (0, 1)]


def compare(reference, folder):
    """The number of values in `reference` that were compared, and a line for each table that differs in `folder`."""
    ours, count, problems = tables(folder), 0, []
    for name, rows in tables(reference).items():
        if not rows:
            continue
        if not ours.get(name):
            problems.append(f"{name} is missing")
            continue
        if any(row.get("name") == "Enqueue" for row in rows):
            # Old releases do not say what was put into the queue.
            ours[name] = [{**row, "name": "Enqueue"} if row["cat"] == "enqueue" else row for row in ours[name]]
        columns = [column for column in rows[0] if (name, column) not in KNOWN_DIFFERENCES]
        if lacking := [column for column in columns if column not in ours[name][0]]:
            problems.append(f"{name} lacks the columns {lacking}")
            columns = [column for column in columns if column not in lacking]
        sides = [[tuple(value(row[column]) for column in columns) for row in side] for side in (rows, ours[name])]
        count += len(rows) * len(columns)
        only_theirs, only_ours = unmatched(*sides)
        if only_theirs or only_ours:
            first = [dict(zip(columns, map(str, side[0]))) if side else None for side in (only_theirs, only_ours)]
            problems.append(
                f"{name}: {len(only_theirs)} and {len(only_ours)} rows differ, first {first[0]} and {first[1]}"
            )
    return count, problems
