from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict, final, type_check_only

__all__ = [
    "CAVEATS",
    "VERSION",
    "AnalyseError",
    "Batches",
    "Merged",
    "Ranks",
    "analyse",
    "answer",
    "cores",
    "number",
    "order",
    "parse",
    "run",
    "survey",
]

CAVEATS: list[str]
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

@final
class Batches:
    def __new__(cls, columns: Sequence[str], rows: str) -> Batches: ...
    def rows(self) -> int: ...
    def head(self, most: int) -> str: ...
    def columns(self) -> list[str]: ...
    def schema(self) -> object: ...
    def stream(self) -> object: ...

@final
class Ranks:
    def __new__(cls, paths: Sequence[Path], ranks: str | None, options: Sequence[str]) -> Ranks: ...
    def numbers(self) -> list[int]: ...
    def warnings(self) -> list[str]: ...
    def read(self, view: str) -> tuple[Batches, list[Folder]]: ...
    def sql(self, query: str) -> tuple[Batches, list[Folder]]: ...

def answer(jobs: Sequence[Ranks], line: Sequence[str]) -> tuple[int, str, list[str], str | None]: ...

@type_check_only
class Order(TypedDict):
    root: Path
    out: Path | None
    database_only: bool | None
    memory: int | None
    force: bool
    compat: str | None
    question: str

@final
class Merged:
    def add(self, summary: str) -> None: ...
    def top(self, root: Path, by: str) -> tuple[str, str]: ...

def order(
    root: Path,
    out: Path | None,
    database_only: bool | None,
    memory_limit: str | None,
    force: bool,
    by: str,
    steps: str | None,
) -> Order: ...
def survey(root: Path) -> list[tuple[Path, int | None, int | None]]: ...
def number(found: Sequence[tuple[Path, int | None]]) -> list[tuple[int, int, int]]: ...
def parse(order: Order, folder: tuple[Path, int, int, int], slots: int, threads: int) -> tuple[Folder, str | None]: ...
