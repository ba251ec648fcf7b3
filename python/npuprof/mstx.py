"""Markers that show in the timeline and in `msprof_tx_*.csv`.

They record under `npuprof --msproftx=on`, and do nothing otherwise::

    from npuprof import mstx

    mstx.mark("ready")
    with mstx.range("load batch", domain="input"):
        ...

    @mstx.range("step")
    def step(): ...
"""

from __future__ import annotations

import ctypes
import functools
import inspect
import os
import warnings
from collections.abc import Callable
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_uint, c_uint64, c_void_p
from typing import Any, TypeVar, cast

__all__ = ["mark", "range"]

_Function = TypeVar("_Function", bound=Callable[..., Any])

# mstx's numbers for its two tables of functions, and the index that ends each.
_CORE, _DOMAINS = 1, 2
_SIZES = {_CORE: 5, _DOMAINS: 6}
_GET_TABLE = CFUNCTYPE(c_int, c_int, POINTER(c_void_p), POINTER(c_uint))


def _encode(text: object) -> bytes:
    return str(text).encode(errors="backslashreplace").replace(b"\0", b"\\0")


class _Tool:
    """The functions of the profiler's library."""

    def __init__(self, core: list[int], domains: list[int]) -> None:
        self._create = CFUNCTYPE(c_void_p, c_char_p)(domains[1])
        self._mark = CFUNCTYPE(None, c_char_p, c_void_p)(core[1])
        self._start = CFUNCTYPE(c_uint64, c_char_p, c_void_p)(core[2])
        self._end = CFUNCTYPE(None, c_uint64)(core[3])
        self._mark_in = CFUNCTYPE(None, c_void_p, c_char_p, c_void_p)(domains[3])
        self._start_in = CFUNCTYPE(c_uint64, c_void_p, c_char_p, c_void_p)(domains[4])
        self._end_in = CFUNCTYPE(None, c_void_p, c_uint64)(domains[5])
        self._handles: dict[str, int | None] = {}

    def _handle(self, domain: str) -> int | None:
        if domain not in self._handles:
            self._handles[domain] = self._create(_encode(domain))
        return self._handles[domain]

    def mark(self, message: str, domain: str) -> None:
        if domain == "default":
            self._mark(_encode(message), None)
        else:
            self._mark_in(self._handle(domain), _encode(message), None)

    def start(self, message: str, domain: str) -> int:
        if domain == "default":
            return int(self._start(_encode(message), None))
        return int(self._start_in(self._handle(domain), _encode(message), None))

    def end(self, range_id: int, domain: str) -> None:
        if domain == "default":
            self._end(range_id)
        else:
            self._end_in(self._handle(domain), range_id)


def _library() -> ctypes.CDLL | None:
    """The one that the launcher named, or else a collector that the process has loaded."""
    path = os.environ.get("MSTX_INJECTION_PATH")
    try:
        return ctypes.CDLL(path) if path else ctypes.CDLL("libprofapi.so", os.RTLD_NOLOAD)
    except OSError as error:
        if path:
            warnings.warn(f"markers are not recorded: cannot load MSTX_INJECTION_PATH: {error}", stacklevel=4)
        return None


@functools.cache
def _tool() -> _Tool | None:
    """Does what the mstx header does in C: hands the library tables of slots to fill."""
    inject = getattr(_library(), "InitInjectionMstx", None)
    slots = {module: (c_void_p * size)() for module, size in _SIZES.items()}
    tables = {}
    for module, own in slots.items():
        addresses = [ctypes.addressof(own) + index * ctypes.sizeof(c_void_p) for index, _ in enumerate(own)]
        tables[module] = (c_void_p * (len(own) + 1))(None, *addresses[1:])

    def get_table(module: int, table: Any, size: Any) -> int:
        if module not in tables:
            return 1
        table[0], size[0] = ctypes.addressof(tables[module]), _SIZES[module]
        return 0

    if inject is None or inject(_GET_TABLE(get_table)) != 0:
        return None
    core, domains = list(slots[_CORE]), list(slots[_DOMAINS])
    return _Tool(core, domains) if all(core[1:4] + domains[1:]) else None


def mark(message: str, domain: str | None = None) -> None:
    """Marks this instant. `--mstx-domain-include` and `--mstx-domain-exclude` select by `domain`."""
    if tool := _tool():
        tool.mark(message, domain or "default")


class range:
    """Marks the time spent in a `with` block, or in each call of the function or coroutine that it decorates."""

    def __init__(self, message: str, domain: str | None = None) -> None:
        if callable(message):
            raise TypeError('mstx.range needs a message, as in @mstx.range("step")')
        self._message, self._domain = message, domain or "default"
        self._open: list[int] = []

    def __enter__(self) -> None:
        if tool := _tool():
            self._open.append(tool.start(self._message, self._domain))

    def __exit__(self, *exception: object) -> None:
        if tool := _tool():
            tool.end(self._open.pop(), self._domain)

    def __call__(self, function: _Function) -> _Function:
        # Each call has a range of its own, because calls overlap across threads and tasks.
        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            with range(self._message, self._domain):
                return function(*args, **kwargs)

        @functools.wraps(function)
        async def await_call(*args: Any, **kwargs: Any) -> Any:
            with range(self._message, self._domain):
                return await function(*args, **kwargs)

        return cast(_Function, await_call if inspect.iscoroutinefunction(function) else call)
