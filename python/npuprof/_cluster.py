"""Runs the search and the parsing as Ray tasks."""

from __future__ import annotations

import logging
import os
import socket
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from npuprof import _native
from npuprof._placement import MAX_ATTEMPTS, Node, Placement, Task

if TYPE_CHECKING:

    class Parsed(_native.Folder):
        rank: int
        node: str
        attempts: int

    # The summaries, what became of each folder, and why some nodes were not searched.
    Gathered = tuple[_native.Merged, list[Parsed], list[str]]

CONNECT_SECONDS = 20


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    """A connection that the caller made is used, and stays open."""
    if ray.is_initialized():
        current = ray.get_runtime_context().gcs_address
        if address not in (None, "auto", current):
            warnings.warn(f"Ray is already connected to {current}, so address={address!r} is not used", stacklevel=5)
        yield
        return
    address = address or os.environ.get("RAY_ADDRESS") or "auto"
    try:
        _knock(address)
        ray.init(address, logging_level=logging.WARNING, log_to_driver=False)
    except (OSError, RuntimeError, ValueError) as error:
        remedy = "give the address that `ray start --head` printed; `npuprof torch` and `npuprof top` need no cluster"
        raise _native.AnalyseError(f"cannot connect to Ray at {address}: {error}\n  help: {remedy}") from error
    try:
        yield
    finally:
        ray.shutdown()


def _knock(address: str) -> None:
    """Ray itself keeps trying for many minutes when nothing listens."""
    parts = urlsplit(address if "://" in address else f"//{address}")
    if parts.hostname and parts.port:
        socket.create_connection((parts.hostname, parts.port), CONNECT_SECONDS).close()


def gather(order: _native.Order, shared: bool) -> Gathered:
    tasks, unsearched = _find(order["root"], shared)
    if not tasks:
        cause = f"{order['root']}: no node has a capture or PyTorch profile at or under it"
        remedy = "give the path that the nodes see, above the PROF_* or *_ascend_pt folders"
        raise _native.AnalyseError("\n".join([*unsearched, f"{cause}\n  help: {remedy}"]))
    merged, parsed = _native.Merged(), {}
    for task, folder, summary in _run(order, tasks):
        node = (task.tried or list(task.holders))[-1].address
        parsed[task] = result = _parsed(task, node, folder)
        if result["error"]:
            result["error"] = f"node {node}: {result['error']}"
        if summary is not None:
            merged.add(summary)
    return merged, [parsed[task] for task in tasks], unsearched


def _parsed(task: Task, node: str, folder: _native.Folder) -> Parsed:
    return {**folder, "rank": task.rank, "node": node, "attempts": len(task.tried)}


def _living_nodes() -> list[Node]:
    nodes = [each for each in ray.nodes() if each["Alive"]]  # type: ignore[no-untyped-call]
    return [Node(each["NodeID"], each["NodeManagerAddress"], int(each["Resources"].get("CPU", 0))) for each in nodes]


def _on(node: Node) -> NodeAffinitySchedulingStrategy:
    return NodeAffinitySchedulingStrategy(node.id, soft=False)


def _cause(error: BaseException) -> str:
    """One line of a message that may have several, or a traceback."""
    lines = str(error.cause if isinstance(error, RayTaskError) else error).strip().splitlines() or [repr(error)]
    return lines[-1] if any(line.startswith("Traceback") for line in lines) else lines[0]


def _survey(root: Path, version: str) -> list[tuple[Path, int | None, int | None]]:
    if version != _native.VERSION:
        raise _native.AnalyseError(f"it has npuprof {_native.VERSION}")
    return _native.survey(root)


def _parse(
    order: _native.Order, folder: tuple[Path, int, int, int], slots: int, cpus: int
) -> tuple[_native.Folder, str | None]:
    return _native.parse(order, folder, slots, max(1, min(cpus, _native.cores()) // slots))


def _find(root: Path, shared: bool) -> tuple[list[Task], list[str]]:
    """A task for each folder, in order of path, and why some nodes were not searched."""
    nodes = _living_nodes()
    groups = [nodes] if shared else [[node] for node in nodes]
    searchers = [max(group, key=lambda node: node.cpus) for group in groups]
    survey = ray.remote(num_cpus=0, max_retries=MAX_ATTEMPTS - 1)(_survey)
    surveys = [survey.options(scheduling_strategy=_on(node)).remote(root, _native.VERSION) for node in searchers]
    seen_by: dict[tuple[Path, int | None, int | None], list[int]] = {}
    unsearched = []
    for place, node in enumerate(searchers):
        try:
            for folder in ray.get(surveys[place]):
                seen_by.setdefault(folder, []).append(place)
        except RayError as error:
            remedy = f"its ranks may be missing; it needs npuprof {_native.VERSION} and the right to read {root}"
            unsearched.append(f"node {node.address} was not searched: {_cause(error)}\n  help: {remedy}")
    holders = {
        places: frozenset(node for place in places for node in groups[place])
        for places in set(map(tuple, seen_by.values()))
    }
    found = sorted(seen_by, key=lambda folder: (folder[0].parts, folder[2] or 0, folder[1] or 0))
    numbers = _native.number([folder[:2] for folder in found])
    tasks = [Task(each[0], *number, holders[tuple(seen_by[each])]) for each, number in zip(found, numbers)]
    return tasks, unsearched


def _run(order: _native.Order, tasks: Sequence[Task]) -> Iterator[tuple[Task, _native.Folder, str | None]]:
    """Each task as it ends, with its summary. Ray's own retries would stay on a node that is gone."""
    placement, parse = Placement(tasks), ray.remote(max_retries=0)(_parse)
    running: dict[Future[Any], tuple[Task, Any]] = {}
    ended: SimpleQueue[Future[Any]] = SimpleQueue()
    try:
        while True:
            for task, node in placement.starts():
                placed = parse.options(num_cpus=min(node.cpus, 1), scheduling_strategy=_on(node))
                call = placed.remote(
                    order, (task.path, task.capture, task.rank, task.repeat), placement.slots[node], node.cpus
                )
                future = call.future()
                running[future] = task, call
                future.add_done_callback(ended.put)
            if not running:
                return
            future = ended.get()
            task, _ = running.pop(future)
            placement.release(task)
            error = future.exception()
            if error is None:
                yield task, *future.result()
            elif isinstance(error, RayTaskError):
                yield task, _failed(task, _cause(error), "run `npuprof check` on it there"), None
            else:
                for lost in placement.retry(task, {node.id for node in _living_nodes()}):
                    yield lost, _given_up(lost, error), None
    finally:
        for _, call in running.values():
            ray.cancel(call)


def _given_up(task: Task, error: BaseException) -> _native.Folder:
    if len(task.tried) < MAX_ATTEMPTS:
        return _failed(task, "every node that holds it is gone", "start Ray there again; finished ranks are not redone")
    cause = f"its worker was lost {MAX_ATTEMPTS} times: {_cause(error)}"
    return _failed(task, cause, "if the node ran out of memory, set a lower memory limit")


def _failed(task: Task, cause: str, remedy: str) -> _native.Folder:
    error = f"{task.path}: {cause}\n  help: {remedy}"
    return {"path": task.path, "root": task.path, "outputs": [], "health": None, "unchanged": False, "error": error}
