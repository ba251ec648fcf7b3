"""Perfetto traces in Perfetto's own trace processor, and Parquet files in Arrow's own reader."""

import csv
import io
import json
import subprocess
import sys
from collections import Counter
from decimal import Decimal
from importlib import metadata

import pyarrow as pa
import pyarrow.parquet as pq
import pytest


def npuprof(*args, code=0):
    done = subprocess.run([sys.executable, "-m", "npuprof", *map(str, args)], capture_output=True, text=True)
    assert done.returncode == code, done.stderr
    return done


def nanos(micros):
    return int(Decimal(str(micros).strip()) * 1000)


def events_under(folder, pattern="msprof_2*.json"):
    return [event for path in folder.rglob(pattern) for event in json.loads(path.read_text(), parse_float=str)]


def spans(events):
    return Counter((e["name"], nanos(e["ts"]), nanos(e["dur"])) for e in events if e["ph"] == "X")


@pytest.fixture(scope="module")
def query(tmp_path_factory):
    shell = metadata.distribution("msprof-mcp").locate_file("msprof_mcp/resources/perfetto/trace_processor_shell")
    shell.chmod(0o755)
    file = tmp_path_factory.mktemp("query") / "query.sql"

    def run(trace, sql):
        file.write_text(sql)
        done = subprocess.run([shell, "-q", file, trace], capture_output=True, text=True, check=True)
        return list(csv.reader(io.StringIO(done.stdout.strip())))[1:]

    return run


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    root = tmp_path_factory.mktemp("cluster")
    npuprof("demo", root, "--ranks=2", "--kernels=2000")
    npuprof("export", root, "--format=perfetto,parquet")
    return root


def slices(query, trace):
    return Counter((name, int(ts), int(dur)) for name, ts, dur in query(trace, "SELECT name, ts, dur FROM slice"))


def assert_nothing_dropped(query, trace):
    assert query(trace, "SELECT name FROM stats WHERE value > 0 AND severity IN ('error', 'data_loss')") == []


def test_every_slice_of_every_rank_loads_to_the_nanosecond(query, cluster):
    trace, events = cluster / "perfetto/timeline.pftrace", events_under(cluster)
    assert_nothing_dropped(query, trace)
    assert slices(query, trace) == spans(events)
    assert query(trace, "SELECT DISTINCT substr(name, 1, 6) FROM process WHERE pid > 0") == [["rank 0"], ["rank 1"]]
    assert 5 * trace.stat().st_size <= sum(path.stat().st_size for path in cluster.rglob("msprof_2*.json"))


def test_arrows_counters_and_arguments_arrive(query, cluster):
    trace, events = cluster / "perfetto/timeline.pftrace", events_under(cluster)
    launched = """SELECT count(*) FROM flow JOIN slice a ON a.id = slice_out JOIN slice b ON b.id = slice_in
        WHERE a.name = 'Node@launch' AND b.name = extract_arg(a.arg_set_id, 'debug.item_id')
        AND extract_arg(a.arg_set_id, 'debug.connection_id') = extract_arg(b.arg_set_id, 'debug.connection_id')"""
    kernels = [e for e in events if e["ph"] == "X" and e["args"].get("Task Type", "").startswith(("AI_", "MIX_"))]
    assert query(trace, launched) == [[str(len(kernels))]]
    samples = sum(len(event["args"]) for event in events if event["ph"] == "C")
    assert samples > 0
    assert query(trace, "SELECT count(*) FROM counter") == [[str(samples)]]


def test_a_pytorch_profile_has_the_slices_of_its_trace_view(query, simulated, tmp_path):
    npuprof("export", simulated, "--format=perfetto", "-o", tmp_path)
    trace = tmp_path / "perfetto/timeline.pftrace"
    assert_nothing_dropped(query, trace)
    assert slices(query, trace) == spans(events_under(simulated, "trace_view.json"))


def test_both_timelines_are_cut_alike(query, cluster, tmp_path):
    capture = min(cluster.glob("PROF_*"))
    npuprof("export", capture, "--format=timeline,perfetto", "--steps=2", "-o", tmp_path)
    kept, step = spans(events_under(tmp_path)), pq.read_table(capture / "parquet/kernels.parquet").to_pylist()
    assert slices(query, tmp_path / "perfetto/timeline.pftrace") == kept
    steps = {row["step"] for row in step if (row["name"], row["start_ns"], row["duration_ns"]) in kept}
    assert steps == {2}
    assert "it has these steps: 1 to" in npuprof("export", capture, "--steps=999", "-o", tmp_path, code=1).stderr


def test_a_window_keeps_exactly_the_spans_that_touch_it(cluster, tmp_path):
    capture = min(cluster.glob("PROF_*"))
    whole = spans(events_under(capture))
    starts = sorted(start for _, start, _ in whole)
    begin, end = starts[len(starts) // 3], starts[len(starts) // 2]
    npuprof("export", "timeline", capture, f"--from={begin}ns", f"--to={Decimal(end) / 1000}", "-o", tmp_path)
    touching = {span for span in whole if span[1] < end and (span[1] >= begin or span[1] + span[2] > begin)}
    assert set(spans(events_under(tmp_path))) == touching


def test_parquet_has_the_rows_of_the_csv_with_types(cluster):
    capture = max(cluster.glob("PROF_*"))
    with next(capture.rglob("op_summary_*.csv")).open() as file:
        rows = list(csv.DictReader(file))
    table = pq.read_table(capture / "parquet/op_summary.parquet")
    assert table.column_names == list(rows[0])
    assert table["Op Name"].to_pylist() == [row["Op Name"] for row in rows]
    assert table["Task Start Time(us)"].cast(pa.int64()).to_pylist() == [nanos(r["Task Start Time(us)"]) for r in rows]
    assert table["Task ID"].to_pylist() == [None if row["Task ID"] == "N/A" else int(row["Task ID"]) for row in rows]
    assert table["Task Duration(us)"].to_pylist() == [float(row["Task Duration(us)"]) for row in rows]
    assert set(pq.read_table(capture / "parquet/kernels.parquet")["rank"].to_pylist()) == {1}


def test_a_lone_timeline_becomes_a_perfetto_trace_with_its_kernels_and_arrows(query, simulated, tmp_path):
    output = simulated / "ASCEND_PROFILER_OUTPUT"
    npuprof("export", output / "trace_view.json", "--format=perfetto", "-o", tmp_path)
    trace = tmp_path / "perfetto/timeline.pftrace"
    assert_nothing_dropped(query, trace)
    with (output / "kernel_details.csv").open() as file:
        kernels = Counter(
            (r["Name"], nanos(r["Start Time(us)"]), nanos(r["Duration(us)"])) for r in csv.DictReader(file)
        )
    launched = "SELECT name, ts, dur FROM flow JOIN slice ON slice.id = slice_in WHERE category = 'kernel'"
    assert Counter((name, int(ts), int(dur)) for name, ts, dur in query(trace, launched)) == kernels
