"""On a real cluster of two nodes. The last test kills one of them."""

import contextlib
import fcntl
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import loopback_ray
import npuprof
import pytest
from loopback_ray import LOCAL_DISK

PATIENCE = 300
# Ray leaves files open, and tells of its future defaults.
pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::FutureWarning")


def command(*words):
    line = [sys.executable, "-m", "npuprof", *words]
    return subprocess.run(line, capture_output=True, text=True, check=False, timeout=PATIENCE)


def simulate(root, *options):
    command("demo", root, "--ranks=4", "--kernels=100", *options).check_returncode()
    return root


def local_top(root, *options, named=None):
    """`named` is the folder that the findings' commands should name, if it is not `root`."""
    return json.loads(command("top", root, "--json", *options).stdout.replace(str(root), str(named or root)))


def copy_raw(folders, root):
    outputs = shutil.ignore_patterns("ASCEND_PROFILER_OUTPUT", "mindstudio_profiler_output", "*.db")
    return [shutil.copytree(folder, root / folder.name, ignore=outputs) for folder in folders]


@pytest.fixture(scope="module")
def profiles(tmp_path_factory):
    return simulate(tmp_path_factory.mktemp("profiles"), "--torch")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    disks = [tmp_path_factory.mktemp("disk") for _ in range(2)]
    with loopback_ray.cluster(disks) as (address, nodes):
        import ray

        yield SimpleNamespace(address=address, nodes=nodes, disks=disks, ray=ray)


@pytest.fixture(scope="module")
def connected(cluster):
    """One connection for several tests, so that they share their workers."""
    cluster.ray.init(cluster.address, log_to_driver=False)
    yield cluster
    cluster.ray.shutdown()


def worker_in(nodes, folders):
    """Waits for a process of these nodes to have one of the folders open."""
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        for process in (process for node in nodes for process in node.processes()):
            with contextlib.suppress(OSError):
                if any(file.readlink() in folders for file in Path(f"/proc/{process}/fd").iterdir()):
                    return process
        time.sleep(0.1)
    raise TimeoutError("no worker took the folder")


def kill_worker(cluster, folder):
    os.kill(worker_in(cluster.nodes, [folder]), signal.SIGKILL)


def with_accident(analyse, folders, accident):
    """A worker waits for the lock on a folder before it writes there, so the accident surely comes midway."""
    with ThreadPoolExecutor() as pool:
        with contextlib.ExitStack() as locks:
            for folder in folders:
                lock = os.open(folder, os.O_RDONLY)
                locks.callback(os.close, lock)
                fcntl.flock(lock, fcntl.LOCK_EX)
            analysis = pool.submit(analyse)
            accident()
        return analysis.result(PATIENCE)


def test_without_ray_it_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(ImportError, match=r"npuprof\[ray\]"):
        npuprof.ray.analyse(".")


@pytest.mark.parametrize("wrong", [{"by": "colour"}, {"steps": "last"}, {"memory_limit": "much"}])
def test_arguments_are_checked_before_ray_is_needed(monkeypatch, wrong):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(ValueError, match=f"invalid {next(iter(wrong))}"):
        npuprof.ray.analyse(".", **wrong)


def test_an_address_where_nothing_listens_is_an_error(cluster, tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(npuprof.AnalyseError, match=r"cannot connect to Ray at 127\.0\.0\.1:.*refused"):
            npuprof.ray.analyse(tmp_path, f"127.0.0.1:{deaf.getsockname()[1]}")


def test_the_command_prints_what_top_does_for_bare_captures(cluster, tmp_path):
    root = simulate(tmp_path / "captures")
    log = min(root.rglob("stars_soc.data*slice_0"))
    os.truncate(log, log.stat().st_size - 1)
    options = ["--json", "--by=name", "--step=1", "-n12"]
    line = ["ray", root, "--address", cluster.address, "--shared", "--type=db", "-o", tmp_path / "out", *options]
    output = tmp_path / "out" / max(root.iterdir()).name
    output.mkdir(parents=True)
    done = with_accident(lambda: command(*line), [output], lambda: kill_worker(cluster, output))
    assert (done.returncode, done.stdout) == (3, command("top", root, *options).stdout), done.stderr
    assert "3 complete (0 skipped as unchanged), 1 partial" in done.stderr
    assert [len(list((tmp_path / "out").rglob(name))) for name in ("msprof_*.db", "*.csv")] == [4, 0]


@pytest.mark.skipif("NPUPROF_SIMULATORS" not in os.environ, reason="needs NPUPROF_SIMULATORS")
def test_the_nodes_send_back_enough_to_find_and_rank_the_culprits(connected, tmp_path):
    simulator = Path(os.environ["NPUPROF_SIMULATORS"], "torch_job")
    fault = ["--scale", "link=12", "--only-rank", "3"]
    subprocess.run([simulator, tmp_path, "--preset", "pipeline", "--steps", "1", *fault], check=True, timeout=PATIENCE)
    top = npuprof.ray.analyse(tmp_path, shared=True, export_type="db").top
    culprits = [(finding["code"], finding["ranks"]) for finding in top["findings"] if finding["ranks"]]
    assert culprits == [("pipeline-imbalance", [1, 3]), ("slow-link", [3])]
    assert top == local_top(tmp_path)


def test_ranks_on_local_disks_equal_a_local_run_though_a_worker_is_killed(connected, profiles):
    folders = sorted(profiles.iterdir())
    first = copy_raw(folders[:2], connected.disks[0] / "job")
    second = copy_raw(folders[2:], connected.disks[1] / "job")

    analysis = with_accident(
        lambda: npuprof.ray.analyse(LOCAL_DISK / "job", connected.address),
        second[1:],
        lambda: kill_worker(connected, second[1]),
    )
    assert analysis.top == local_top(profiles, named=LOCAL_DISK / "job")
    assert [result.attempts for result in analysis.results] == [1, 1, 1, 2]
    assert sorted(result.rank for result in analysis.results) == [0, 1, 2, 3]
    for local, remote in zip(folders, first + second):
        for name in ("kernel_details.csv", "trace_view.json", "step_trace_time.csv"):
            file = Path("ASCEND_PROFILER_OUTPUT", name)
            assert (remote / file).read_bytes() == (local / file).read_bytes()
    again = npuprof.ray.analyse(LOCAL_DISK / "job", connected.address, by="shape")
    assert all(result.unchanged for result in again.results)
    assert again.top == local_top(profiles, "--by=shape", named=LOCAL_DISK / "job")


def test_one_path_is_two_ranks_if_the_nodes_have_different_data_there(connected, profiles):
    for disk, folder in zip(connected.disks, sorted(profiles.iterdir())):
        shutil.copytree(folder, disk / "same" / "worker_ascend_pt")
    assert npuprof.ray.analyse(LOCAL_DISK / "same", connected.address).top["ranks"] == 2


def test_bad_folders_and_nodes_warn_and_do_not_stop_the_others(connected, profiles):
    with pytest.raises(npuprof.AnalyseError, match="no node has a capture"):
        npuprof.ray.analyse(LOCAL_DISK / "bad", connected.address)
    copy_raw([min(profiles.iterdir())], connected.disks[0] / "bad")
    (connected.disks[0] / "bad" / "z_ascend_pt" / "FRAMEWORK").mkdir(parents=True)
    (connected.disks[1] / "bad").touch()
    with pytest.warns(UserWarning, match="was not searched|no usable record") as caught:
        analysis = npuprof.ray.analyse(LOCAL_DISK / "bad", connected.address)
    assert [result.health.status for result in analysis.results] == ["complete", "unusable"]
    assert (len(caught), len(analysis.unsearched), analysis.top["ranks"]) == (2, 1, 1)


def test_another_node_takes_over_on_a_shared_file_system(connected, profiles, tmp_path):
    folders = copy_raw(profiles.iterdir(), tmp_path)

    def kill_node():
        worker_in(connected.nodes[1:], folders)
        connected.nodes[1].kill()

    analysis = with_accident(lambda: npuprof.ray.analyse(tmp_path, connected.address), folders, kill_node)
    assert analysis.top == local_top(profiles, named=tmp_path)
    assert [result.health.status for result in analysis.results] == ["complete"] * 4
    assert max(result.attempts for result in analysis.results) == 2
