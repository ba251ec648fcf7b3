"""The JSON that the commands print fits the schemas in `schemas/`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest

SCHEMAS = Path(__file__).parents[2] / "schemas"


def run(*words):
    return subprocess.run([sys.executable, "-m", "npuprof", *words], capture_output=True, text=True, check=False)


def assert_fits(schema, *words):
    ran = run(*words, "--json")
    assert (ran.returncode == 0) == (schema != "error"), ran.stderr
    jsonschema.validate(json.loads(ran.stdout), json.loads((SCHEMAS / f"{schema}.json").read_text()))


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    root = tmp_path_factory.mktemp("job")
    assert run("demo", root, "--ranks=2", "--kernels=200", "--torch").returncode == 0
    return root


@pytest.mark.parametrize(
    "line",
    [
        "top JOB",
        "top JOB --by=module",
        "top JOB --by=capture",
        "memory JOB",
        "whatif JOB --scale=chip=0.5",
        "diff JOB --rank=0:1 --fail-above=1000",
        "check JOB",
    ],
)
def test_an_answer_fits_its_schema(job, line):
    words = [job if word == "JOB" else word for word in line.split()]
    assert_fits(words[0], *words)


def test_an_error_fits_its_schema(tmp_path):
    assert_fits("error", "top", tmp_path)
    assert_fits("error", "diff", "--colour")


@pytest.mark.skipif("NPUPROF_EXPORTS" not in os.environ, reason="needs NPUPROF_EXPORTS")
@pytest.mark.parametrize("command", ["top", "memory", "whatif", "check"])
def test_an_answer_about_a_real_job_fits_its_schema(command):
    assert_fits(command, command, Path(os.environ["NPUPROF_EXPORTS"]) / "megatron-pp2-dp2/input")


def test_a_schema_refuses_a_time_that_is_no_integer(job):
    top = json.loads(run("top", job, "--json").stdout)
    top["kernels"][0]["total_ns"] = 0.5
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(top, json.loads((SCHEMAS / "top.json").read_text()))
