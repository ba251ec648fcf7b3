"""Offline analysis of PyTorch profiles."""

from __future__ import annotations

import os
import warnings
from collections.abc import Sequence
from pathlib import Path

from npuprof import _native
from npuprof._result import Result, report, result_of


def analyse(
    profiler_path: str | os.PathLike[str],
    max_process_number: int | None = None,
    export_type: str | Sequence[str] | None = None,
    *,
    output_path: str | os.PathLike[str] | None = None,
    memory_limit: int | str | None = None,
    force: bool = False,
) -> list[Result]:
    """Write `ASCEND_PROFILER_OUTPUT` for each `*_ascend_pt` folder at or under `profiler_path`.

    It releases the GIL, stops on Ctrl-C, starts no process and never changes raw data.

    Args:
        profiler_path: A profile, or any folder above some.
        max_process_number: The most folders in work at a time, and then also the most threads. By default, half
            the cores take a folder each and the others help them.
        export_type: "text", which has the databases too, "db", or a list of those. By default, what the profiler
            was told.
        output_path: Write here, not into the profiles.
        memory_limit: Bytes, or a size such as "2G". By default, the container's limit or what is free.
        force: Under a parent folder, also redo profiles whose outputs are complete and up to date.

    Returns:
        One result for each folder, in order of path. A folder that lost data or failed also gives a warning.

    Raises:
        AnalyseError: There is no profile, or none gave any output.
    """
    threads, at_once = _workers(max_process_number)
    folders = _native.analyse(
        {
            "root": _path(profiler_path),
            "out": None if output_path is None else _path(output_path),
            "database_only": _is_database_only(export_type),
            "threads": threads,
            "at_once": at_once,
            "memory_limit": None if memory_limit is None else str(memory_limit),
            "force": bool(force),
        }
    )
    results = [result_of(folder) for folder in folders]
    report(results, stacklevel=2)
    return results


def _path(path: str | os.PathLike[str]) -> Path:
    if not os.fspath(path):
        raise _native.AnalyseError("the path is empty\n  help: give a folder, or '.' for the current one")
    return Path(path).expanduser().absolute()


def _workers(wanted: object) -> tuple[int, int]:
    """The number of threads, and of folders in work at a time."""
    cores = _native.cores()
    if isinstance(wanted, int) and not isinstance(wanted, bool) and wanted >= 1:
        return min(wanted, cores), min(wanted, cores)
    if wanted is not None:
        warnings.warn(f"max_process_number={wanted!r} is not a number from 1 up; using the default", stacklevel=3)
    return cores, max(cores // 2, 1)


def _is_database_only(wanted: object) -> bool | None:
    types = [wanted] if isinstance(wanted, str) else wanted
    if isinstance(types, (list, tuple, set)) and types and all(each in ("text", "db") for each in types):
        return "text" not in types
    if wanted is not None:
        warnings.warn(f"export_type={wanted!r} is not 'text', 'db' or a list of those; using the default", stacklevel=3)
    return None
