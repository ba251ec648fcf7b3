"""A job: its views as Arrow tables, and the answers of the commands."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypedDict, Union

from npuprof import _native
from npuprof._analyse import _path
from npuprof._answers import Diff, Memory, Top, WhatIf
from npuprof._command import Command, id_list, words_of
from npuprof._result import report, result_of
from npuprof._table import Table

if TYPE_CHECKING:
    from typing_extensions import Unpack

AnyPath = Union[str, "os.PathLike[str]"]
Ids = Union[int, Iterable[int], str]
By = Literal["type", "name", "shape", "operator", "module", "line", "layer", "capture"]


class Selection(TypedDict, total=False):
    """The options of the command line that select what an answer is about."""

    step: Ids
    phase: Literal["prefill", "decode", "mixed", "step"]
    rank: Ids
    device: Ids
    stream: Ids
    marker: str
    from_: str
    to: str
    kernel: str
    skip: int
    last: int


class Job:
    """The ranks under some paths. They are parsed when they are first needed, and then kept."""

    def __init__(self, paths: Sequence[Path], ranks: _native.Ranks) -> None:
        self._paths = [str(path) for path in paths]
        self._ranks = ranks
        self._tables: dict[str, Table] = {}

    @property
    def ranks(self) -> list[int]:
        """In rising order."""
        return sorted(set(self._ranks.numbers()))

    @property
    def kernels(self) -> Table:
        """Each run of a kernel on a device."""
        return self._view("kernels")

    @property
    def api_calls(self) -> Table:
        """Each call to CANN on the host."""
        return self._view("api_calls")

    @property
    def markers(self) -> Table:
        """The application's marks and ranges."""
        return self._view("markers")

    @property
    def collectives(self) -> Table:
        """Each communication operator on a device."""
        return self._view("collectives")

    @property
    def steps(self) -> Table:
        """Each step of each device, with where its time went."""
        return self._view("steps")

    @property
    def captures(self) -> Table:
        """Each profile, with its path, rank, source and chip."""
        return self._view("captures")

    @property
    def operators(self) -> Table:
        """Each call of an operator of the framework, with the device time beneath it."""
        return self._view("operators")

    @property
    def modules(self) -> Table:
        """Each `nn.Module` instance."""
        return self._view("modules")

    @property
    def allocations(self) -> Table:
        """Each block of device memory."""
        return self._view("allocations")

    @property
    def counters(self) -> Table:
        """Each counter of each kernel."""
        return self._view("counters")

    def top(self, by: By = "type", *, limit: int | None = None, **selection: Unpack[Selection]) -> Top:
        """Where the time went, as `npuprof top` says it."""
        return Top(self._command("top", words_of({"by": by, "limit": limit, **selection})))

    def memory(
        self,
        by: Literal["operator", "module", "line"] = "operator",
        *,
        limit: int | None = None,
        **selection: Unpack[Selection],
    ) -> Memory:
        """What holds device memory at its peak, as `npuprof memory` says it."""
        return Memory(self._command("memory", words_of({"by": by, "limit": limit, **selection})))

    def whatif(
        self, scale: Mapping[str, float] | None = None, *, only_rank: int | None = None, **selection: Unpack[Selection]
    ) -> WhatIf:
        """The critical path, as `npuprof whatif` says it. With `{"MatMul*": 0.5}`, also the step time after that."""
        scales = [f"--scale={what}={factor}" for what, factor in (scale or {}).items()]
        return WhatIf(self._command("whatif", scales + words_of({"only_rank": only_rank, **selection})))

    def sql(self, query: str) -> Table:
        """The rows of one SELECT statement over the views, as `npuprof sql` gives them."""
        batches, folders = self._ranks.sql(query)
        report([result_of(folder) for folder in folders], stacklevel=2)
        return Table("sql", batches)

    def __repr__(self) -> str:
        return f"<npuprof.Job {', '.join(self._paths)}, {len(self.ranks)} ranks>"

    def _command(self, name: str, options: Sequence[str]) -> Command:
        return Command([self._ranks], [name, *self._paths, *options])

    def _view(self, name: str) -> Table:
        if name not in self._tables:
            batches, folders = self._ranks.read(name)
            report([result_of(folder) for folder in folders], stacklevel=3)
            self._tables[name] = Table(name, batches)
        return self._tables[name]


def open(
    path: AnyPath | Iterable[AnyPath],
    *,
    ranks: Ids | None = None,
    step_at: str | None = None,
    peak_tflops: float | None = None,
    peak_bandwidth: float | None = None,
) -> Job:
    """Find the profiles at or under `path`. Nothing is written there.

    Reading a view or an answer releases the GIL and stops on Ctrl-C. It warns of each folder that lost data or cannot
    be read, and raises `AnalyseError` if none can.

    Args:
        path: Raw data, exported files, an archive or any folder above some; or a list of those.
        ranks: Only these, as numbers or as a list such as "0,4-7".
        step_at: A step begins at each kernel, operator or marker with this name, in which * stands for any text.
        peak_tflops: The chip's peak for FP16 and BF16, where the profile does not tell it.
        peak_bandwidth: The peak of the chip's memory, in GB/s.

    Raises:
        AnalyseError: There is no such profile, or none of those ranks.
    """
    paths = [_path(path)] if isinstance(path, (str, os.PathLike)) else [_path(each) for each in path]
    if not paths:
        raise ValueError("invalid path: give at least one")
    options = words_of({"step_at": step_at, "peak_tflops": peak_tflops, "peak_bandwidth": peak_bandwidth})
    found = _native.Ranks(paths, id_list(ranks), options)
    for message in found.warnings():
        warnings.warn(message, stacklevel=2)
    return Job(paths, found)


def diff(
    before: Job | AnyPath,
    after: Job | AnyPath,
    by: By = "type",
    *,
    fail_above: float | str | None = None,
    limit: int | None = None,
    **selection: Unpack[Selection],
) -> Diff:
    """Compare two runs, as `npuprof diff` does.

    Args:
        before: A job with one path, the path of a run, or the path of a saved `top --json`.
        after: The same for the later run.
        by: How to group kernels.
        fail_above: `Diff.failed` tells whether `after` is slower by more than this percentage, such as 3 or "3%".
        limit: The most rows of each table.
    """
    sides = [side._paths if isinstance(side, Job) else [str(_path(side))] for side in (before, after)]
    if any(len(paths) > 1 for paths in sides):
        raise ValueError("invalid job: open each run from one path")
    jobs = [side._ranks for side in (before, after) if isinstance(side, Job)]
    options = words_of({"by": by, "fail_above": fail_above, "limit": limit, **selection})
    return Diff(Command(jobs, ["diff", *sides[0], *sides[1], *options]))
