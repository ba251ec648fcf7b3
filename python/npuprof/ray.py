"""Parse the ranks of a job on the Ray nodes that hold them. This needs the extra `npuprof[ray]` on every node."""

from __future__ import annotations

import importlib.util
import json
import os
import sys
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from npuprof import _native
from npuprof._analyse import _is_database_only, _path
from npuprof._command import id_list
from npuprof._result import Result, report, result_of

if TYPE_CHECKING:
    from npuprof._cluster import Gathered

__all__ = ["Analysis", "RankResult", "analyse"]


@dataclass(frozen=True)
class RankResult(Result):
    """What became of one folder. Its paths are those of its node."""

    rank: int
    node: str
    """The address of the node that tried it last."""
    attempts: int
    """More than 1 if a worker was lost."""


@dataclass(frozen=True)
class Analysis:
    """What came back from a cluster."""

    results: Sequence[RankResult] = field(repr=False)
    """In order of path."""
    top: Mapping[str, Any] | None = field(repr=False)
    """What `npuprof top --json` prints, or None if no kernel or collective was selected."""
    text: str
    """What `npuprof top` prints, or why there is nothing."""
    unsearched: Sequence[str]
    """Why each node that may hold more ranks could not be searched."""


def analyse(
    path: str | os.PathLike[str],
    address: str | None = None,
    *,
    shared: bool = False,
    export_type: str | Sequence[str] | None = None,
    output_path: str | os.PathLike[str] | None = None,
    memory_limit: int | str | None = None,
    force: bool = False,
    by: Literal["type", "name", "shape"] = "type",
    steps: int | Iterable[int] | str | None = None,
) -> Analysis:
    """Write the outputs of each PyTorch profile and capture that any node has under `path`, and compare the ranks.

    Raw data and outputs stay on the nodes. A folder that lost data or failed gives a warning, and so does a node that
    could not be searched.

    Args:
        path: The folder above the ranks, as the nodes see it.
        address: A running cluster. By default, the one that this process is connected to, or else `RAY_ADDRESS`, or
            else the one that this machine is in.
        shared: Every node sees the same `path`, so only one has to search it.
        export_type: "text", which has the databases too, or "db". By default, what the profiler was told.
        output_path: Write here on each node, not into the folders.
        memory_limit: For each node, bytes or a size such as "2G". By default, the container's limit or what is free.
        force: Also redo folders whose outputs are complete and up to date.
        by: How the summary groups kernels.
        steps: Summarize only these, as numbers or as a list such as "1,4-9".

    Raises:
        AnalyseError: The cluster cannot be reached, no node has a rank, or none gave any output.
        ImportError: Ray is not installed.
    """
    root, out = _path(path), None if output_path is None else _path(output_path)
    memory = None if memory_limit is None else str(memory_limit)
    order = _native.order(root, out, _is_database_only(export_type), memory, bool(force), by, id_list(steps))
    merged, folders, unsearched = _gather(order, address, shared)
    results = [
        RankResult(**vars(result_of(each)), rank=each["rank"], node=each["node"], attempts=each["attempts"])
        for each in folders
    ]
    for problem in unsearched:
        warnings.warn(problem, stacklevel=2)
    report(results, stacklevel=2)
    try:
        top, text = merged.top(root, by)
    except _native.AnalyseError as error:
        warnings.warn(str(error), stacklevel=2)
        return Analysis(results, None, str(error), unsearched)
    return Analysis(results, json.loads(top), text, unsearched)


def _gather(order: _native.Order, address: str | None, shared: bool) -> Gathered:
    """Ray is imported this late because it is optional, and slow to import."""
    if importlib.util.find_spec("ray") is None:
        raise ImportError("Ray is not installed\n  help: pip install 'npuprof[ray]' here and on every node", name="ray")
    from npuprof import _cluster

    with _cluster.connected(address):
        return _cluster.gather(order, shared)


def _gather_for_command(order: _native.Order, address: str | None, shared: bool) -> Gathered:
    """Ray tells of lost workers on stdout, where the answer of `npuprof ray` must stand alone."""
    with redirect_stdout(sys.stderr):
        return _gather(order, address, shared)
