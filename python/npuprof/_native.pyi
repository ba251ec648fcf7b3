from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict, type_check_only

__all__ = ["VERSION", "AnalyseError", "analyse", "cores", "run"]

VERSION: str

class AnalyseError(RuntimeError): ...

@type_check_only
class Request(TypedDict):
    root: Path
    out: Path | None
    database_only: bool | None
    threads: int
    at_once: int
    memory_limit: str | None
    compat: str | None
    force: bool

@type_check_only
class Folder(TypedDict):
    path: Path
    root: Path
    outputs: list[str]
    health: str | None
    unchanged: bool
    error: str | None

def analyse(request: Request) -> list[Folder]: ...
def cores() -> int: ...
def run(program: Sequence[str], args: Sequence[str]) -> int: ...
