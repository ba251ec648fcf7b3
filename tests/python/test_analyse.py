import csv
import fcntl
import multiprocessing
import os
import signal
import threading
import time

import pytest
from npuprof import AnalyseError, _analyse, _native, analyse


def test_each_folder_gets_a_result_with_its_outputs(profiles):
    paths = profiles(3)
    results = analyse(str(paths[0].parent), 1)
    assert [(result.path, result.health.status, result.error) for result in results] == [
        (path, "complete", None) for path in paths
    ]
    details = results[2].outputs["kernel_details.csv"]
    assert details == paths[2] / "ASCEND_PROFILER_OUTPUT" / "kernel_details.csv"
    with details.open() as file:
        assert next(csv.DictReader(file))["Step Id"] == "1"


def test_what_is_unchanged_is_skipped_unless_forced(profiles):
    parent = profiles(1)[0].parent
    runs = [analyse(parent), analyse(parent), analyse(parent, force=True, memory_limit="1G")]
    assert [results[0].unchanged for results in runs] == [False, True, False]
    assert runs[1][0].outputs == runs[0][0].outputs


@pytest.mark.parametrize(("export_type", "has_text"), [("db", False), (["db"], False), (["db", "text"], True)])
def test_export_type_and_output_path(profiles, tmp_path, export_type, has_text):
    (path,) = profiles(1)
    (result,) = analyse(path, export_type=export_type, output_path=tmp_path / "out")
    assert ("trace_view.json" in result.outputs) == has_text
    assert result.outputs["analysis.db"].is_relative_to(tmp_path / "out")
    assert not (path / "ASCEND_PROFILER_OUTPUT").exists()


@pytest.mark.parametrize("arguments", [(0, None), (-2, None), ("2", None), (1.5, None), (1, "csv"), (1, []), (1, 3)])
def test_an_invalid_argument_means_the_default_with_a_warning(profiles, arguments):
    with pytest.warns(UserWarning, match="using the default") as caught:
        (result,) = analyse(profiles(1)[0], *arguments)
    assert "trace_view.json" in result.outputs
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("cores", "wanted", "workers"), [(8, None, (8, 4)), (1, None, (1, 1)), (8, 3, (3, 3)), (8, 99, (8, 8))]
)
def test_idle_cores_help_unless_the_number_is_set(monkeypatch, cores, wanted, workers):
    monkeypatch.setattr(_native, "cores", lambda: cores)
    assert _analyse._workers(wanted) == workers


def test_a_bad_folder_warns_and_does_not_stop_the_others(profiles):
    good, killed = profiles(2)
    next(killed.glob("profiler_info*.json")).unlink()
    (good.parent / "z_ascend_pt" / "FRAMEWORK").mkdir(parents=True)
    with pytest.warns(UserWarning, match="lost data|no usable record") as caught:
        results = analyse(good.parent)
    assert [result.health.status for result in results] == ["complete", "partial", "unusable"]
    assert results[1].health.findings[0].code == "no-profiler-info"
    assert len(caught) == 2


def test_it_raises_when_nothing_is_usable(tmp_path):
    for path, message in [("", "empty"), (tmp_path / "missing", "cannot read"), (tmp_path, "no PyTorch profile")]:
        with pytest.raises(AnalyseError, match=message):
            analyse(path)
    (tmp_path / "FRAMEWORK").mkdir()
    with pytest.raises(RuntimeError, match="no usable record"):
        analyse(tmp_path)
    with pytest.raises(ValueError, match="memory_limit"):
        analyse(tmp_path, memory_limit="plenty")


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_it_works_in_daemon_workers_also_after_the_parent_used_it(profiles, start):
    first, second = profiles(2)
    analyse(first)
    with multiprocessing.get_context(start).Pool(1) as pool:
        (result,) = pool.apply_async(analyse, [second]).get(timeout=60)
    assert result.outputs["analyse.done"].exists()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_worker_that_is_forked_during_an_analysis_does_not_keep_its_lock(profiles):
    (profile,) = profiles(1)
    running = threading.Thread(target=analyse, args=[profile])
    running.start()
    # With several workers, one is all but sure to be forked while the lock is held.
    workers = []
    while running.is_alive() and len(workers) < 20:
        workers.append(multiprocessing.get_context("fork").Process(target=time.sleep, args=[60], daemon=True))
        workers[-1].start()
    running.join()
    lock = os.open(profile, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    finally:
        os.close(lock)
        for worker in workers:
            worker.kill()
            worker.join()


def test_other_threads_run_meanwhile_and_ctrl_c_stops_it(profiles):
    started, blocked = profiles(2)

    def interrupt_when_the_first_is_done():
        while not (started / "ASCEND_PROFILER_OUTPUT" / "capture_health.json").exists():
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT)

    # An analysis waits for whoever has the folder's lock, so only the interrupt can end this one.
    lock = os.open(blocked, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt_when_the_first_is_done, daemon=True).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            analyse(started.parent, 1)
    finally:
        signal.signal(signal.SIGINT, previous)
        os.close(lock)
    assert not (blocked / "ASCEND_PROFILER_OUTPUT").exists()
