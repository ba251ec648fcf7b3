#!/usr/bin/env python3
"""Check that msprof-analyze finds the same in npuprof's output as in torch_npu's.

Each case is a folder with `capture/` (PyTorch profiles) and `expected/RUN/` (the same folders with torch_npu's
ASCEND_PROFILER_OUTPUT, perhaps gzipped). It needs `pip install msprof-analyze openpyxl`.
"""

from __future__ import annotations

import argparse
import csv
import gzip
import json
import math
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing
from fnmatch import fnmatchcase
from itertools import compress
from pathlib import Path
from typing import Any

import openpyxl  # type: ignore[import-untyped, import-not-found, unused-ignore]

RUNS = {"torch": "text", "torch-db": "db"}
NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?")
FRACTION_TOLERANCE, MICROSECOND_TOLERANCE = 1e-3, 0.5
# `compare` shows a database's globalTaskId after each kernel's name. Each exporter numbers those its own way.
TASK_KEY = re.compile(r", \d+(?=, [\w/]+(,| \[))")
# Their first column counts the rows, whose order follows a hash table of the vendor's.
NUMBERED_ROWS = {"CommunicationCompare"}
# torch_npu counts idle time at a step's edges in step_trace_time.csv but not in analysis.db. npuprof counts it in both.
INTENDED = {("ClusterStepTraceTime", "free"), ("ClusterStepTraceTime", "stage")}

Row = tuple[str, list[float]]
"""A row's text with # for each number, and the numbers."""


def prepare(npuprof: str, case: Path, run: str, theirs: Path, ours: Path) -> None:
    """Make two copies of a capture, one with each tool's output. A case may keep only some of the files."""
    for copy in (theirs, ours):
        shutil.copytree(case / "capture", copy, copy_function=shutil.copyfile)
        for folder in (copy, *filter(Path.is_dir, copy.rglob("*"))):
            folder.chmod(0o750)
    expected = case / "expected" / run
    for file in filter(Path.is_file, expected.rglob("*")):
        target = theirs / str(file.relative_to(expected)).removesuffix(".gz")
        target.parent.mkdir(exist_ok=True)
        target.write_bytes(gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes())
    subprocess.run([npuprof, "torch", ours, "--type", RUNS[run]], check=True, stdout=subprocess.DEVNULL)
    for file in list(ours.glob("*/ASCEND_PROFILER_OUTPUT/*")):
        if not (theirs / file.relative_to(ours)).exists():
            file.unlink()


def jobs(cases: list[Path], run: str, side: Path) -> Iterator[tuple[str, list[str | Path]]]:
    """The label and arguments of each command. A profile is compared with the next that has NPU activity."""
    first = [min((side / case.name).glob("*_ascend_pt")) for case in cases]
    on_npu = [profile for profile in first if any(profile.glob("PROF_*"))]
    baselines = dict(zip(on_npu, on_npu[1:] + on_npu[:1]))
    for case, profile in zip(cases, first):
        yield f"{case.name}/{run}/advisor", ["advisor", "all", "-l", "en", "-d", profile]
        if profile in baselines:
            yield f"{case.name}/{run}/compare", ["compare", "-d", profile, "-bp", baselines[profile]]
        if len(list(profile.parent.glob("*_ascend_pt"))) > 1:
            yield f"{case.name}/{run}/cluster", ["cluster", "-d", profile.parent]


def leaves(node: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[Any, ...]]:
    if isinstance(node, dict):
        for key, child in node.items():
            yield from leaves(child, (*path, key))
    elif isinstance(node, list):
        for child in node:
            yield from leaves(child, path)
    else:
        yield (*path, node)


def select(database: sqlite3.Connection, table: str) -> list[Any]:
    cursor = database.execute(f'SELECT * FROM "{table}"')
    compared = [(table, column[0]) not in INTENDED for column in cursor.description]
    return [list(compress(row, compared)) for row in cursor]


def tables(file: Path) -> dict[str, list[Any]]:
    """The rows of each sheet, table or document in a file. An HTML report repeats its workbook."""
    if file.suffix == ".xlsx":
        sheets = openpyxl.load_workbook(file)
        return {sheet.title: [row[sheet.title in NUMBERED_ROWS :] for row in sheet.values] for sheet in sheets}
    if file.suffix == ".csv":
        return {"": list(csv.reader(file.read_text().splitlines()))}
    if file.suffix == ".json":
        return {"": list(leaves(json.loads(file.read_text())))}
    if file.suffix == ".db":
        with closing(sqlite3.connect(file)) as database:
            names = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
            return {name: select(database, name) for (name,) in names}
    return {}


def findings(arguments: list[str | Path], side: Path, out: Path) -> dict[str, list[Row]]:
    """Run msprof-analyze, and read all that it wrote."""
    out.mkdir(mode=0o750, parents=True)
    done = subprocess.run(["msprof-analyze", *arguments, "-o", out], cwd=out, capture_output=True, check=False)
    found: dict[str, list[Row]] = {"exit code": [(f"exited {done.returncode}", [])]} if done.returncode else {}
    for file in sorted(out.rglob("*")):
        for name, rows in tables(file).items():
            lines = (TASK_KEY.sub("", "|".join(map(str, row)).replace(str(side), "")) for row in rows)
            parsed = ((NUMBER.sub("#", line), list(map(float, NUMBER.findall(line)))) for line in lines)
            found[re.sub(r"_\d{14}", "", file.name) + f":{name}"] = sorted(parsed)
    return found


def is_close(a: Row, b: Row) -> bool:
    """torch_npu holds epoch microseconds in doubles, so each of its times may be off by a quarter."""
    pairs = zip(a[1], b[1])
    return a[0] == b[0] and all(
        math.isclose(*pair, rel_tol=FRACTION_TOLERANCE, abs_tol=MICROSECOND_TOLERANCE) for pair in pairs
    )


def differences(theirs: dict[str, list[Row]], ours: dict[str, list[Row]]) -> Iterator[tuple[str, str]]:
    for name in sorted(theirs.keys() | ours.keys()):
        missing, extra = [], list(ours.get(name, []))
        for row in theirs.get(name, []):
            partner = next((other for other in extra if is_close(row, other)), None)
            if partner is None:
                missing.append(row)
            else:
                extra.remove(partner)
        if missing or extra:
            yield name, f"{len(missing)} rows only in theirs {missing[:1]}, {len(extra)} only in ours {extra[:1]}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("npuprof", help="the command to test")
    parser.add_argument("cases", type=Path, help="the folder of cases")
    parser.add_argument("select", nargs="*", default=["*"], help="globs over CASE/RUN/COMMAND, such as '*/cluster'")
    parser.add_argument("--keep", type=Path, help="work in this new folder, and leave it")
    args = parser.parse_args()
    equal = different = 0
    with tempfile.TemporaryDirectory() as temporary:
        for run in RUNS:
            cases = sorted(expected.parents[1] for expected in args.cases.glob(f"*/expected/{run}"))
            sides = [(args.keep or Path(temporary)).resolve() / run / name for name in ("theirs", "ours")]
            for case in cases:
                prepare(args.npuprof, case, run, sides[0] / case.name, sides[1] / case.name)
            for pair in zip(*(jobs(cases, run, side) for side in sides)):
                label = pair[0][0]
                if not any(fnmatchcase(label, pattern) for pattern in args.select):
                    continue
                theirs, ours = (findings(job[1], side, side / "out" / label) for job, side in zip(pair, sides))
                found = dict(differences(theirs, ours))
                print(f"{label}: {len(theirs)} tables, {sum(map(len, theirs.values()))} rows", flush=True)
                for name, what in found.items():
                    print(f"  {name}: {what}")
                equal, different = equal + len(theirs.keys() - found.keys()), different + len(found)
    print(f"{equal} tables equal, {different} differ")
    return 1 if different or not equal else 0


if __name__ == "__main__":
    sys.exit(main())
