"""The views of a job as Arrow tables."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from npuprof import _native
from npuprof._analyse import _path
from npuprof._result import report, result_of


class Table:
    """Rows in memory, for any library that takes Arrow's PyCapsule interface. It can be read any number of times."""

    def __init__(self, name: str, batches: _native.Batches) -> None:
        self._name = name
        self._batches = batches

    @property
    def columns(self) -> list[str]:
        return self._batches.columns()

    def __len__(self) -> int:
        return self._batches.rows()

    def __repr__(self) -> str:
        return f"<npuprof.Table {self._name}, {len(self)} rows: {', '.join(self.columns)}>"

    def __arrow_c_schema__(self) -> object:
        return self._batches.schema()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """The protocol lets a producer keep its own schema, and the consumer then casts."""
        return self._batches.stream()


class Job:
    """The ranks under one folder. Each view is read from the raw data when it is first used, and then kept."""

    def __init__(self, path: Path, ranks: _native.Ranks) -> None:
        self._path = path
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

    def __repr__(self) -> str:
        return f"<npuprof.Job {self._path}, {len(self.ranks)} ranks>"

    def _view(self, name: str) -> Table:
        if name not in self._tables:
            batches, folders = self._ranks.read(name)
            report([result_of(folder) for folder in folders], stacklevel=3)
            self._tables[name] = Table(name, batches)
        return self._tables[name]


def open(path: str | os.PathLike[str], *, ranks: int | Iterable[int] | str | None = None) -> Job:
    """Find the captures and PyTorch profiles at or under `path`. Nothing is written.

    Reading a view releases the GIL and stops on Ctrl-C. It warns of each folder that lost data or cannot be read, and
    raises `AnalyseError` if none can.

    Args:
        path: A `PROF_*` or `*_ascend_pt` folder, or any folder above some.
        ranks: Only these, as numbers or as a list such as "0,4-7".

    Raises:
        AnalyseError: There is no such folder, or none of those ranks.
    """
    root = _path(path)
    return Job(root, _native.Ranks(root, id_list(ranks)))


def id_list(ids: int | Iterable[int] | str | None) -> str | None:
    """Numbers as the command line lists them."""
    if ids is None or isinstance(ids, str):
        return ids
    return ",".join(map(str, ids)) if isinstance(ids, Iterable) else str(ids)
