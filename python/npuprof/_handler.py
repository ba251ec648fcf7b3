"""An `on_trace_ready` for torch_npu's profiler."""

from __future__ import annotations

import contextlib
import importlib
import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

_FINDINGS_SHOWN = 3
# The package may have been found in a way that a new interpreter does not know, so it is told where.
_START = "import sys; sys.path.append(sys.argv.pop(1)); from npuprof.__main__ import main; sys.exit(main())"


def trace_handler(
    dir_name: str | os.PathLike[str] | None = None,
    worker_name: str | None = None,
    analyse_flag: bool = True,
    async_mode: bool = False,
    *,
    findings: bool = False,
) -> Callable[[Any], None]:
    """Stand in for `torch_npu.profiler.tensorboard_trace_handler`, with npuprof doing the parsing.

    The parsing runs in a process of its own. If it fails, that is printed, the job goes on and the raw data stays.

    Args:
        dir_name: The folder that gets the `*_ascend_pt` folders.
        worker_name: What their names begin with.
        analyse_flag: With `False`, the parsing is left for later.
        async_mode: Parse in the background while the job goes on. Python waits for it before it exits.
        findings: Also print the first findings of `npuprof top`.
    """
    # This call tells the profiler where to write.
    theirs = importlib.import_module("torch_npu.profiler").tensorboard_trace_handler
    theirs(None if dir_name is None else os.fspath(dir_name), worker_name, analyse_flag=False)

    def handle(profiler: Any) -> None:
        # Old releases pass the inner object itself.
        folder = getattr(getattr(profiler, "prof_if", profiler), "prof_path", None)
        if not analyse_flag:
            return
        if not folder:
            _say("the profiler names no folder, so nothing was parsed; run `npuprof torch` on it later")
        elif async_mode:
            threading.Thread(target=_parse, args=(folder, findings), name="npuprof", daemon=False).start()
        else:
            _parse(folder, findings)

    return handle


def _say(text: str) -> None:
    with contextlib.suppress(Exception):
        print(f"npuprof: {text}", file=sys.stderr, flush=True)


def _run(command: str, folder: str, *options: str, stderr: int | None = None) -> str:
    start = [sys.executable, "-c", _START, str(Path(__file__).parent.parent)]
    words = [*start, command, str(Path(folder).absolute()), "--allow-partial", *options]
    return subprocess.check_output(words, stdin=subprocess.DEVNULL, stderr=stderr, errors="replace")


def _parse(folder: str, findings: bool) -> None:
    try:
        _say(_run("torch", folder).partition("\n")[0])
    except Exception:
        _say(f"{folder} was not parsed. Its raw data is untouched; run `npuprof torch` on it later")
        return
    if findings:
        try:
            # Its warnings would be those that the parsing has just given.
            found = json.loads(_run("top", folder, "--json", stderr=subprocess.DEVNULL))["findings"]
            titles = [finding["title"] for finding in found[:_FINDINGS_SHOWN]]
            _say("\n  ".join([f"findings (more with `npuprof top {folder}`):", *titles]))
        except Exception:
            _say(f"there are no findings; `npuprof top {folder}` says why")
