"""Makes npuprof do torch_npu's parsing. `npuprof torch -- COMMAND` puts this file's folder first in PYTHONPATH.

Every Python process of the job runs it at its start, so it imports nothing that Python has not loaded anyway.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

PROFILER = "torch_npu.profiler"
PARSER = "torch_npu.profiler.analysis._npu_profiler"
OLDEST, NEWEST = (2, 1), (2, 14)
PARAMETERS = ["input_path", "analysis_type", "output_path", "kwargs"]


def say(text: str) -> None:
    import contextlib

    with contextlib.suppress(Exception):
        print(f"npuprof: {text}", file=sys.stderr, flush=True)


def run(arguments: Sequence[str]) -> str | None:
    """Run `npuprof torch` in a process of its own, which cannot take the job down. Return what it printed."""
    import shlex
    import subprocess

    command = [*shlex.split(COMMAND), "torch", "--allow-partial", *arguments]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, errors="replace")
    except OSError as error:
        say(f"cannot run {command[0]}: {error}")
        return None
    return done.stdout if done.returncode == 0 else None


def parse(folder: str, options: dict[str, Any]) -> None:
    import shlex

    arguments = ["--type", "text" if "text" in options["export_type"] else "db"] if options.get("export_type") else []
    if options.get("max_process_number"):
        arguments += ["--jobs", str(options["max_process_number"])]
    printed = run([*arguments, *shlex.split(OPTIONS), folder])
    if printed is None:
        # torch_npu's parser is no way out: it deletes the earlier outputs, and in old releases the raw data.
        say(f"{folder} was not parsed. Its raw data is untouched; run `npuprof torch` on it later")
    for line in (printed or "").splitlines():
        if not line.startswith(" "):
            say(line)


def export_timeline(folder: str, file: str) -> bool:
    import tempfile
    from pathlib import Path

    try:
        with tempfile.TemporaryDirectory(prefix=".npuprof-", dir=Path(file).parent) as scratch:
            packing = ["--gzip"] if file.endswith(".gz") else []
            if run(["--type", "text", *packing, "-o", scratch, folder]) is not None:
                next(Path(scratch).rglob("trace_view.json*")).replace(file)
                return True
    except (OSError, StopIteration) as error:
        say(f"cannot write {file}: {error!r}")
    return False


def in_place_of(theirs: Callable[..., None]) -> Callable[..., None]:
    def analyse(
        input_path: str, analysis_type: str = "tensorboard_trace_handler", output_path: Any = None, **kwargs: Any
    ) -> None:
        import threading

        folder = os.path.realpath(os.path.expanduser(input_path))  # noqa: PTH111
        if not input_path:
            theirs(input_path, analysis_type, output_path, **kwargs)
        elif analysis_type == "tensorboard_trace_handler" and kwargs.get("async_mode"):
            # Python waits for this thread before it exits.
            threading.Thread(target=parse, args=(folder, kwargs), name="npuprof", daemon=False).start()
        elif analysis_type == "tensorboard_trace_handler":
            parse(folder, kwargs)
        elif analysis_type != "export_chrome_trace" or not export_timeline(folder, os.fspath(output_path)):
            theirs(input_path, analysis_type, output_path, **kwargs)

    return analyse


def take_over() -> None:
    import importlib
    import inspect

    version = "of an unknown release"
    try:
        version = getattr(sys.modules["torch_npu"], "__version__", None) or ""
        version = version or importlib.import_module("torch_npu.version").__version__
        parser = importlib.import_module(PARSER).NpuProfiler
        is_known = OLDEST <= tuple(map(int, version.split(".")[:2])) <= NEWEST
        if is_known and list(inspect.signature(parser.analyse).parameters) == PARAMETERS:
            parser.analyse = staticmethod(in_place_of(parser.analyse))
            return
    except Exception:
        pass
    say(f"this npuprof does not know torch_npu {version}, which will do its own parsing")


class ProfilerFinder:
    """Lets the usual finders find torch_npu's profiler, and acts once it is loaded."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != PROFILER:
            return None
        others = [finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec")]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        loader: Any = spec and spec.loader
        if loader:
            load = loader.exec_module

            def load_and_take_over(module: ModuleType) -> None:
                load(module)
                if module.__name__ == PROFILER:
                    take_over()

            loader.exec_module = load_and_take_over
        return spec


def run_hidden_sitecustomize() -> None:
    """Python imports only the first `sitecustomize` in its path, which is this one."""
    ours = sys.modules.pop(__name__)
    folder = os.path.dirname(__file__)  # noqa: PTH120
    sys.path[:] = [entry for entry in sys.path if entry != folder]
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)


COMMAND = os.environ.get("NPUPROF_TORCH_COMMAND", "npuprof")
OPTIONS = os.environ.get("NPUPROF_TORCH_OPTIONS", "")
sys.meta_path.insert(0, ProfilerFinder())
run_hidden_sitecustomize()
