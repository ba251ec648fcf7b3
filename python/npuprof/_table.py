"""Rows in memory, for data frame libraries and notebooks."""

from __future__ import annotations

import html
import importlib
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Union

from npuprof import _native

Cell = Union[int, float, str, None]

# How many rows a notebook shows.
_SHOWN = 20


class Table:
    """Rows in memory, for any library that takes Arrow's PyCapsule interface. It can be read any number of times."""

    def __init__(self, name: str, batches: _native.Batches) -> None:
        self._name = name
        self._batches = batches

    @property
    def columns(self) -> list[str]:
        return self._batches.columns()

    def rows(self, limit: int | None = None) -> list[dict[str, Cell]]:
        """All rows or the first ones, each by column name."""
        columns = self.columns
        return [dict(zip(columns, row)) for row in self._head(len(self) if limit is None else limit)]

    def to_pandas(self) -> Any:
        """A `pandas.DataFrame`. Its columns are Arrow's, so times keep every digit beside nulls. It needs pyarrow."""
        pandas, pyarrow = map(importlib.import_module, ["pandas", "pyarrow"])
        return pyarrow.table(self).to_pandas(types_mapper=pandas.ArrowDtype)

    def to_polars(self) -> Any:
        """A `polars.DataFrame`."""
        return importlib.import_module("polars").DataFrame(self)

    def __len__(self) -> int:
        return self._batches.rows()

    def __repr__(self) -> str:
        return f"<npuprof.Table {self._name}, {len(self)} rows: {', '.join(self.columns)}>"

    def __arrow_c_schema__(self) -> object:
        return self._batches.schema()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """The protocol lets a producer keep its own schema, and the consumer then casts."""
        return self._batches.stream()

    def _head(self, rows: int) -> list[list[Cell]]:
        head: list[list[Cell]] = json.loads(self._batches.head(rows))
        return head

    def _repr_html_(self) -> str:
        header = "".join(f"<th>{html.escape(name)}</th>" for name in self.columns)
        body = "".join(f"<tr>{''.join(map(_cell_html, row))}</tr>" for row in self._head(_SHOWN))
        count = f"{min(len(self), _SHOWN)} of {len(self):,} rows"
        return f"<table><thead><tr>{header}</tr></thead><tbody>{body}</tbody></table><p>{count}</p>"


def _cell_html(cell: Cell) -> str:
    text = "" if cell is None else f"{cell:.6g}" if isinstance(cell, float) else str(cell)
    return f"<td>{html.escape(text)}</td>"


def _flattened(row: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in row.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def table_of(name: str, objects: Sequence[Mapping[str, Any]]) -> Table:
    """An object within a row becomes columns such as `before.count`, and a list becomes JSON text."""
    rows = [dict(_flattened(row)) for row in objects]
    columns = list(dict.fromkeys(key for row in rows for key in row))
    return Table(name, _native.Batches(columns, json.dumps([[row.get(key) for key in columns] for row in rows])))
