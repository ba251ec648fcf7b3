import csv
import gc
import io
import os
import shutil
import subprocess
import sys
import threading
import time

import npuprof
import pyarrow as pa
import pytest

VIEWS = ["kernels", "api_calls", "markers", "collectives", "steps"]
VIEWS += ["captures", "operators", "modules", "allocations", "counters"]


def command(*words):
    return subprocess.run([sys.executable, "-m", "npuprof", *words], check=True, capture_output=True, text=True).stdout


@pytest.fixture(scope="module", params=[[], ["--torch"]], ids=["captures", "torch"])
def job(request, tmp_path_factory):
    root = tmp_path_factory.mktemp("job")
    command("demo", root, "--ranks=3", "--kernels=100", *request.param)
    return root


@pytest.mark.parametrize("view", VIEWS)
def test_each_view_has_the_rows_that_sql_gives(job, view):
    opened = getattr(npuprof.open(job), view)
    table = pa.table(opened)
    table.validate(full=True)
    header, *rows = csv.reader(io.StringIO(command("sql", job, f"SELECT * FROM {view}", "--csv")))
    assert opened.columns == table.column_names == header
    assert len(opened) == len(rows)
    assert rows or view in ["markers", "operators", "modules", "allocations"]
    parsers = [{pa.int64(): int, pa.float64(): float, pa.large_string(): str}[kind] for kind in table.schema.types]
    for ours, theirs in zip(table.to_pylist(), rows):
        expected = [parse(cell) if cell else None for parse, cell in zip(parsers, theirs)]
        for value, wanted in zip(ours.values(), expected):
            assert value == (pytest.approx(wanted) if isinstance(wanted, float) else wanted)


def test_a_table_can_be_read_again_and_outlives_its_job(job):
    opened = npuprof.open(job)
    kernels = opened.kernels
    assert (opened.ranks, opened.kernels is kernels) == ([0, 1, 2], True)
    first, reader, schema = pa.table(kernels), pa.RecordBatchReader.from_stream(kernels), pa.schema(kernels)
    kernels.__arrow_c_stream__()
    del opened, kernels
    gc.collect()
    assert (reader.read_all(), schema) == (first, first.schema)
    assert first.group_by("rank").aggregate([([], "count_all")])["count_all"].to_pylist() == [100] * 3


@pytest.mark.parametrize(("ranks", "expected"), [(1, [1]), ([2, 0], [0, 2]), (range(2), [0, 1]), ("1-", [1, 2])])
def test_ranks_can_be_selected(job, ranks, expected):
    assert pa.table(npuprof.open(job, ranks=ranks).steps)["rank"].unique().to_pylist() == expected


def test_bad_arguments_say_what_to_give(job, tmp_path):
    with pytest.raises(npuprof.AnalyseError, match=r"no capture at or under it\s+help: give .*_ascend_pt"):
        npuprof.open(tmp_path)
    with pytest.raises(npuprof.AnalyseError, match="it has these ranks: 0"):
        npuprof.open(job, ranks=7)
    with pytest.raises(ValueError, match="invalid ranks"):
        npuprof.open(job, ranks="one")


def test_damage_warns_at_the_caller_and_the_rest_is_read(job, tmp_path):
    copy = shutil.copytree(job, tmp_path / "copy")
    log = min(copy.rglob("stars_soc.data*slice_0"))
    os.truncate(log, log.stat().st_size // 2 + 1)
    with pytest.warns(UserWarning, match="its raw data is not whole, so its database was read"):
        assert len(npuprof.open(copy).kernels) == 300
    for pattern in ["*.db", "*.csv", "trace_view.json", "msprof_*.json"]:
        for export in list(copy.rglob(pattern)):
            export.unlink()
    (copy / "z_ascend_pt" / "FRAMEWORK").mkdir(parents=True)
    with pytest.warns(UserWarning) as caught:
        kernels = npuprof.open(copy).kernels
    assert 200 < len(kernels) < 300
    assert ["lost data" in str(each.message) for each in caught] == [True, False]
    assert {each.filename for each in caught} == {__file__}
    with pytest.raises(npuprof.AnalyseError, match="no usable record"):
        len(npuprof.open(copy / "z_ascend_pt").kernels)


def test_other_threads_run_while_a_view_is_read(job):
    opened, ticks, done = npuprof.open(job), [], threading.Event()

    def tick():
        while not done.wait(0.0001):
            ticks.append(None)

    interval, other = sys.getswitchinterval(), threading.Thread(target=tick)
    # Now only a call that gives up the GIL lets the other thread run.
    sys.setswitchinterval(1000)
    try:
        other.start()
        deadline = time.monotonic() + 60
        while not ticks and time.monotonic() < deadline:
            opened._ranks.read("kernels")
        assert ticks
    finally:
        done.set()
        sys.setswitchinterval(interval)
        other.join()


def test_it_imports_no_other_package(job):
    script = "import npuprof, sys; npuprof.open(sys.argv[1]).steps.__arrow_c_stream__(); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script, job], check=True, capture_output=True, text=True).stdout
    assert {"npuprof", "pyarrow", "numpy", "ray"} & set(modules.split()) == {"npuprof"}
