"""npuprof under a released torch_npu. `scripts/torch-rig` prepares the release and runs these."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from compare import compare

RIG, RELEASE, NPUPROF = Path(os.environ["RIG"]), os.environ["RIG_RELEASE"], os.environ["RIG_NPUPROF"]
PYTHON, JOB = RIG / f"venv-{RELEASE}/bin/python", Path(__file__).with_name("job.py")
OUTPUT = "ASCEND_PROFILER_OUTPUT"
LAYERS, STEPS, PROMPT = 3, 4, 24
ANALYSE = "import sys; from torch_npu.profiler.profiler import analyse; analyse(sys.argv[1])"


def npuprof(*words):
    return subprocess.check_output([NPUPROF, *map(str, words)], text=True)


def sql(profile, query):
    return [tuple(row.values()) for row in json.loads(npuprof("sql", profile, query, "--json"))]


def on_mock(*words, shim=None, seconds=120):
    """Runs a program with the mock CANN, and returns all that it printed."""
    search = os.pathsep.join([f"{shim}/bin", os.environ["PATH"]]) if shim else os.environ["PATH"]
    variables = {**os.environ, "PATH": search, "PYTHONPATH": str(RIG / "package")}
    start = ["timeout", seconds, "bash", "-c", 'source "$0" && exec "$@"', RIG / f"cann-{RELEASE}/env"]
    done = subprocess.run([*map(str, [*start, *words])], env=variables, capture_output=True, text=True)
    assert done.returncode == 0, (done.stdout + done.stderr)[-3000:]
    return done.stdout + done.stderr


def record(out, work, *options, wrapped=False, **how):
    wrapper = [NPUPROF, "torch", "--"] if wrapped else []
    printed = on_mock(*wrapper, PYTHON, JOB, work, out, f"--layers={LAYERS}", f"--steps={STEPS}", *options, **how)
    [profile] = out.glob("*_ascend_pt")
    return profile, printed


def copy_of_raw_data(profile, folder):
    return shutil.copytree(profile, folder / profile.name, ignore=shutil.ignore_patterns(OUTPUT))


def assert_as_torch_npu_and_the_command_give(profile, shim, folder):
    theirs, ours = copy_of_raw_data(profile, folder / "theirs"), copy_of_raw_data(profile, folder / "ours")
    on_mock(PYTHON, "-c", ANALYSE, theirs, shim=shim)
    npuprof("torch", ours)
    count, problems = compare(theirs / OUTPUT, ours / OUTPUT)
    print(f"{count:,} values of torch_npu's were compared")
    assert count > 10_000
    assert problems == []
    for file in (ours / OUTPUT).iterdir():
        assert file.name == "capture_health.json" or file.read_bytes() == (profile / OUTPUT / file.name).read_bytes()
    assert json.loads((profile / OUTPUT / "capture_health.json").read_text())["status"] == "complete"


@pytest.fixture(scope="module")
def shim(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shim")
    npuprof("shim", folder)
    return folder


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return record(tmp_path_factory.mktemp("train"), "train", "--handler=torch_npu", wrapped=True)


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    return record(tmp_path_factory.mktemp("generate"), "generate", "--handler=npuprof")


def test_a_wrapped_job_gets_what_torch_npu_would_write(trained, shim, tmp_path):
    profile, printed = trained
    assert f"npuprof: {profile}: complete" in printed
    assert "Start parsing" not in printed
    assert_as_torch_npu_and_the_command_give(profile, shim, tmp_path)


def test_the_trace_handler_writes_what_torch_npu_would(generated, shim, tmp_path):
    profile, printed = generated
    assert "npuprof: findings" in printed
    assert_as_torch_npu_and_the_command_give(profile, shim, tmp_path)


def test_the_offline_analyse_is_npuprof_s_too(trained, tmp_path):
    profile = copy_of_raw_data(trained[0], tmp_path)
    on_mock(NPUPROF, "torch", "--", PYTHON, "-c", ANALYSE, tmp_path)
    assert (profile / OUTPUT / "capture_health.json").exists()


def test_steps_and_layers_of_training_are_inferred(trained):
    assert sql(trained[0], "SELECT inferred, phase, layers FROM steps") == [(1, "step", LAYERS)] * STEPS


def test_generating_has_one_prefill_and_then_decodes(generated):
    expected = [("prefill", PROMPT, LAYERS)] + [("decode", 1, LAYERS)] * (STEPS - 1)
    assert sql(generated[0], "SELECT phase, tokens, layers FROM steps") == expected


def test_each_product_leads_to_its_module_and_layer(trained):
    """Each of a layer's seven linear modules has one product forward and two backward."""
    products = """SELECT path, layer, count(*) FROM kernels JOIN modules USING (module_id)
        WHERE type = 'MatMulV2' AND class = 'Linear' AND path LIKE '%DecoderLayer%' GROUP BY 1, 2"""
    found = sql(trained[0], products)
    assert [count for _, _, count in found] == [3 * STEPS] * 7 * LAYERS
    assert all(f"DecoderLayer_{layer}/" in path for path, layer, _ in found)


@pytest.mark.parametrize("domains", [None, "include", "exclude"])
def test_marks_and_ranges_arrive(domains, tmp_path):
    if domains and RELEASE == "oldest":
        pytest.skip("this release has no domains")
    profile, _ = record(tmp_path, "mark", "--lean", *([f"--domains={domains}"] if domains else []))
    names = ["None"] if RELEASE == "oldest" else ["default", "kept"] + ([] if domains else ["dropped"])
    found = sql(profile, "SELECT name, device_end_ns > device_start_ns FROM markers WHERE name GLOB '[mo][an]*'")
    # The oldest release puts every mark on the current stream.
    kinds = [("mark", 0 if RELEASE == "oldest" else None), ("on host", None), ("on stream", 1)]
    assert sorted(found) == sorted((f"{kind} {name}", on_device) for name in names for kind, on_device in kinds)


@pytest.mark.skipif(not os.environ.get("RIG_SPEED"), reason="takes minutes and an optimised build; set RIG_SPEED=1")
def test_the_job_stands_still_a_hundredth_as_long(shim, tmp_path):
    seconds, large = {}, ["--handler=torch_npu", "--lean", "--layers=24", "--steps=33"]
    for name, way in [("torch_npu", {"shim": shim}), ("npuprof", {"wrapped": True})]:
        profile, printed = record(tmp_path / name, "train", *large, seconds=1800, **way)
        seconds[name] = float(re.search(r"stood still for (\S+) s", printed)[1])
        [(kernels,)] = sql(profile / OUTPUT / "kernel_details.csv", "SELECT count(*) FROM kernels")
        print(f"{name}: {seconds[name]} s for {kernels:,} kernels")
        assert kernels >= 100_000
    assert seconds["torch_npu"] >= 100 * seconds["npuprof"]
