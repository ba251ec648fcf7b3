"""What an analysis returns."""

from __future__ import annotations

import json
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from npuprof._native import CAVEATS, AnalyseError

if TYPE_CHECKING:
    from npuprof._native import Folder


@dataclass(frozen=True)
class Finding:
    """Something that was wrong with the raw data. A `loss` cost data, and a `note` did not."""

    severity: Literal["loss", "note"]
    code: str
    file: str
    offset: int | None
    cause: str
    remedy: str

    def __str__(self) -> str:
        place = "" if self.offset is None else f" byte {self.offset}:"
        return f"{self.file}:{place} {self.cause} [{self.code}]\n  help: {self.remedy}"


@dataclass(frozen=True)
class Health:
    """The verdict of `capture_health.json`."""

    status: Literal["complete", "partial", "unusable"]
    findings: tuple[Finding, ...] = ()
    """Losses come first."""
    absent: Mapping[str, str] = field(default_factory=dict)
    """For each output that was not written, why."""


@dataclass(frozen=True)
class Result:
    """What became of one `*_ascend_pt` folder."""

    path: Path
    outputs: Mapping[str, Path]
    """By file name, such as `kernel_details.csv`."""
    health: Health
    unchanged: bool
    """An earlier analysis was still right, and nothing was written."""
    error: str | None
    """Why there are no outputs, with the remedy."""


def _health(text: str) -> Health:
    report = json.loads(text)
    findings = tuple(
        Finding(each["severity"], each["code"], each["file"], each["offset"], each["cause"], each["remedy"])
        for each in report["findings"]
    )
    return Health(report["status"], findings, {each["output"]: each["why"] for each in report["absent"]})


def result_of(folder: Folder) -> Result:
    health = _health(folder["health"]) if folder["health"] else Health("unusable")
    outputs = {Path(file).name: folder["root"] / file for file in folder["outputs"]}
    error = folder["error"]
    if error is None and health.status == "unusable":
        error = "\n".join([f"{folder['path']}: it has no usable record", *map(str, health.findings)])
    return Result(folder["path"], outputs, health, folder["unchanged"], error)


def report(results: Sequence[Result], stacklevel: int) -> None:
    """Raise if every folder failed. Otherwise warn of each that failed or lost data."""
    errors = [result.error for result in results if result.error]
    if len(errors) == len(results):
        raise AnalyseError("\n".join(errors))
    for result in results:
        if result.error or result.health.status != "complete":
            message = result.error or f"{result.path} lost data: {result.health.findings[0]}"
            warnings.warn(message, stacklevel=stacklevel + 1)
        for finding in result.health.findings:
            if finding.code in CAVEATS:
                warnings.warn(f"{result.path}: {finding}", stacklevel=stacklevel + 1)
