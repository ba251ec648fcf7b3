"""What `top`, `memory`, `whatif` and `diff` answer."""

from __future__ import annotations

import html
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

from npuprof._command import Command
from npuprof._table import Table, table_of

_COLOURS = re.compile("\x1b\\[[0-9;]*m")


@dataclass(frozen=True)
class Advice:
    """One of the things that stand out in a profile."""

    code: str
    subject: str | None
    title: str
    evidence: list[str]
    advice: str
    ranks: list[int]
    """Those at fault."""
    saves_ns: int
    """What a step would gain if it were cured."""
    facts: Mapping[str, Any]
    next: str | None
    """A command that shows more."""


class Answer(Mapping[str, Any]):
    """The object that the command prints with `--json`. It shows as the command's text."""

    def __init__(self, command: Command) -> None:
        self._command = command
        self._json = command.run("--json", stacklevel=3)
        self._fields: dict[str, Any] = json.loads(self._json)

    @cached_property
    def text(self) -> str:
        """What the command prints without `--json`."""
        return _COLOURS.sub("", self._command.run())

    def table(self, key: str) -> Table:
        """Any of its lists of objects."""
        return table_of(key, self[key])

    def to_json(self) -> str:
        return self._json

    def __getitem__(self, key: str) -> Any:
        return self._fields[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        return f'<pre style="white-space: pre; overflow-x: auto">{html.escape(self.text)}</pre>'


class Top(Answer):
    """Where the time went."""

    @property
    def findings(self) -> list[Advice]:
        """The most rewarding first."""
        return [Advice(*(finding[field.name] for field in fields(Advice))) for finding in self["findings"]]

    @property
    def kernels(self) -> Table:
        """The heaviest groups of kernels first."""
        return self.table("kernels")

    @property
    def collectives(self) -> Table:
        return self.table("collectives")

    @property
    def idle(self) -> Table:
        """The idle time, by its cause and by what the host was doing."""
        return self.table("idle")

    @property
    def steps(self) -> Table:
        return self.table("steps")


class Memory(Answer):
    """What holds device memory."""

    @property
    def peak_bytes(self) -> int:
        """The highest of any device."""
        return max(int(device["peak_bytes"]) for device in self["devices"])

    @property
    def devices(self) -> Table:
        return self.table("devices")

    @property
    def holders(self) -> Table:
        """What held each device's memory at its peak."""
        place = ["capture", "rank", "device"]
        rows = [{key: each[key] for key in place} | holder for each in self["devices"] for holder in each["holders"]]
        return table_of("holders", rows)


class WhatIf(Answer):
    """The critical path, and the step time after a change."""

    @property
    def before_ns(self) -> int:
        """The mean step as it was."""
        return int(self["before_ns"])

    @property
    def after_ns(self) -> int | None:
        """The mean step with the scales applied, or None if there were none."""
        return int(self["after_ns"]) if "after_ns" in self else None

    @property
    def critical_path(self) -> Table:
        return self.table("critical_path")


class Diff(Answer):
    """How the second run differs from the first."""

    @property
    def change(self) -> float:
        """0.05 if it is 5% slower."""
        return float(self["change"])

    @property
    def failed(self) -> bool:
        """Whether it is slower by more than both `fail_above` and the noise."""
        return bool((self.get("gate") or {}).get("failed"))

    @property
    def kernels(self) -> Table:
        """The groups of kernels that changed most first."""
        return self.table("kernels")

    @cached_property
    def markdown(self) -> str:
        """For a pull request."""
        return self._command.run("--markdown")
