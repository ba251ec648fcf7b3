import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import npuprof
import pyarrow as pa
import pytest

FEW_STEPS = pytest.mark.filterwarnings("ignore:There are too few samples")


def command(*words):
    return subprocess.run([sys.executable, "-m", "npuprof", *words], check=True, capture_output=True, text=True).stdout


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("job")
    command("demo", root, "--ranks=2", "--kernels=200", "--torch")
    return root


@pytest.fixture(scope="module")
def job(root):
    return npuprof.open(root)


def test_an_answer_is_what_the_command_prints(root, job):
    top = job.top("shape", step=[1, 3], rank=1, kernel="Mat*")
    words = ["top", root, "--by=shape", "--step=1,3", "--rank=1", "--kernel=Mat*"]
    assert (top.to_json(), top.text) == (command(*words, "--json"), command(*words))
    assert dict(top) == json.loads(top.to_json())
    assert [finding.code for finding in top.findings] == [finding["code"] for finding in top["findings"]] != []
    assert pa.table(top.kernels)["total_ns"].to_pylist() == [row["total_ns"] for row in top["kernels"]] != []


def test_memory_names_what_holds_the_peak(tmp_path):
    blocks = "Name,Size(KB),Allocation Time(us),Release Time(us)\naten::mul,3,10,30\naten::add,1,20,25\n"
    record = "Component,Timestamp(us),Total Allocated(KB)\nPTA,10,3\nPTA,20,4\nPTA,25,3\nPTA,30,0\n"
    (tmp_path / "operator_memory.csv").write_text(blocks)
    (tmp_path / "memory_record.csv").write_text(record)
    memory = npuprof.open(tmp_path).memory()
    assert (memory.to_json(), memory.peak_bytes) == (command("memory", tmp_path, "--json"), 4096)
    assert [(row["name"], row["bytes"]) for row in memory.holders.rows()] == [("aten::mul", 3072), ("aten::add", 1024)]


def test_whatif_is_what_the_command_prints(root, job):
    faster = job.whatif({"chip": 0.5, "host": 0.5, "link": 0.5})
    scales = [f"--scale={what}=0.5" for what in ["chip", "host", "link"]]
    assert faster.to_json() == command("whatif", root, *scales, "--json")
    assert faster.after_ns < faster.before_ns and job.whatif().after_ns is None
    assert "total_ns" in faster.critical_path.columns


def test_a_job_is_parsed_once(root, tmp_path):
    job = npuprof.open(shutil.copytree(root, tmp_path / "copy"))
    kernels = len(job.kernels)
    shutil.rmtree(tmp_path / "copy")
    assert job.top()["kernel_count"] == job.sql("SELECT count(*) AS n FROM kernels").rows()[0]["n"] == kernels
    assert len(job.operators) > 0 and npuprof.diff(job, job).change == 0


@FEW_STEPS
def test_diff_takes_jobs_paths_and_saved_answers(root, job, tmp_path):
    saved = tmp_path / "baseline.json"
    saved.write_text(job.top().to_json())
    same = npuprof.diff(saved, root, fail_above=3)
    assert (same.change, same.failed) == (0, False)
    ranks = npuprof.diff(npuprof.open(root, ranks=0), npuprof.open(root, ranks=1), by="name")
    assert ranks["kernels"] == json.loads(command("diff", root, "--rank=0:1", "--by=name", "--json"))["kernels"]
    assert len(ranks.kernels) > 0 and "|" in ranks.markdown


def test_a_query_gives_typed_columns_and_names_its_mistakes(job):
    rows = job.sql("SELECT rank, median(duration_ns) AS typical, min(name) AS name FROM kernels GROUP BY 1")
    assert pa.table(rows).schema.types == [pa.int64(), pa.float64(), pa.large_string()]
    nothing = job.sql("SELECT name FROM kernels WHERE 0")
    assert (len(nothing), nothing.columns) == (0, ["name"])
    with pytest.raises(ValueError, match="no such column: nmae"):
        job.sql("SELECT nmae FROM kernels")


def test_ctrl_c_stops_a_query_that_never_ends(job):
    timer, began = threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]), time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        job.sql("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n")
    assert time.monotonic() - began < 60


def test_wrong_options_and_empty_selections_raise(job):
    with pytest.raises(ValueError, match="possible values: type"):
        job.top("colour")
    with pytest.raises(npuprof.AnalyseError, match="none of the selected ranks"):
        job.top(rank=9)


def test_a_notebook_shows_a_kernel_s_name_as_text(tmp_path):
    table = tmp_path / "kernels.csv"
    table.write_text("Name,Start Time(us),Duration(us)\n<script>x</script>,1,2\nadd,5,soon\n")
    job = npuprof.open(table)
    with pytest.warns(UserWarning, match="line 3") as caught:
        shown = [job.top("name")._repr_html_(), job.kernels._repr_html_()]
    assert all("&lt;script&gt;x" in page and "<script>" not in page for page in shown)
    assert {each.filename for each in caught} == {__file__}


@FEW_STEPS
def test_the_notebook_in_the_manual_runs(root, tmp_path, monkeypatch, capsys):
    manual = (Path(__file__).parents[2] / "docs/sql-and-python.md").read_text()
    monkeypatch.chdir(tmp_path)
    for name in ["profiles", "baseline"]:
        Path(name).symlink_to(root)
    exec(manual.split("```python\n")[1].split("```")[0], {})
    before, after = map(int, capsys.readouterr().out.split()[-2:])
    assert 0 < after <= before
