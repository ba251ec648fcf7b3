"""`trace_handler`, with a stand-in for torch_npu. `scripts/torch-rig` tries the real one."""

import sys
import threading
from types import SimpleNamespace

import npuprof
import pytest


@pytest.fixture
def told(monkeypatch):
    """The calls of `tensorboard_trace_handler`."""
    calls = []
    profiler = SimpleNamespace(tensorboard_trace_handler=lambda *args, **kwargs: calls.append((args, kwargs)))
    monkeypatch.setitem(sys.modules, "torch_npu.profiler", profiler)
    return calls


def stopped(folder):
    return SimpleNamespace(prof_if=SimpleNamespace(prof_path=str(folder)))


def test_it_parses_in_the_background_and_prints_findings(told, profiles, capfd):
    [profile] = profiles(1)
    npuprof.trace_handler(profile.parent, "worker", async_mode=True, findings=True)(stopped(profile))
    assert told == [((str(profile.parent), "worker"), {"analyse_flag": False})]
    [thread] = [thread for thread in threading.enumerate() if thread.name == "npuprof"]
    thread.join()
    assert (profile / "ASCEND_PROFILER_OUTPUT/analyse.done").exists()
    assert "of the kernel time" in capfd.readouterr().err.partition("npuprof: findings")[2]


def test_a_failure_is_printed_and_not_raised(told, tmp_path, capfd):
    npuprof.trace_handler(tmp_path)(stopped(tmp_path))
    assert "was not parsed" in capfd.readouterr().err
