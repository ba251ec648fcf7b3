#!/usr/bin/env python3
"""Times many small simulated ranks locally and on a two-node Ray cluster on loopback, and compares the results.

Run it with a release build of the Python package, and Ray.
"""

from __future__ import annotations

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import loopback_ray
import npuprof
from npuprof import _native


def command(*words: object) -> str:
    line = [sys.executable, "-m", "npuprof", *map(str, words)]
    return subprocess.run(line, check=True, stdout=subprocess.PIPE, text=True).stdout


@contextmanager
def timed(what: str) -> Iterator[None]:
    began, cpu = time.perf_counter(), time.process_time()
    yield
    print(f"{what}: {time.perf_counter() - began:.2f} s, with {time.process_time() - cpu:.2f} s of this process's CPU")


def summary_bytes(root: Path) -> int:
    """The size of the first rank's summary, as it is sent."""
    order = _native.order(root, None, None, None, False, "type", None)
    return len(_native.parse(order, (min(root.iterdir()), 0, 0, 0), 1, 1)[1] or "")


def measure(root: Path, ranks: int, kernels: int) -> bool:
    with timed(f"simulate {ranks} PyTorch profiles of {kernels} kernels"):
        command("demo", root, "--torch", f"--ranks={ranks}", f"--kernels={kernels}")
    with timed("local torch, then top"):
        command("torch", root, "--force")
        local = json.loads(command("top", root, "--json"))
    with loopback_ray.cluster([root, root], cpus=max(1, (os.cpu_count() or 1) // 2)) as (address, _):
        with timed("Ray, from connecting to the answer"):
            analysis = npuprof.ray.analyse(root, address, shared=True, force=True)
        with timed("Ray again, with unchanged outputs"):
            npuprof.ray.analyse(root, address, shared=True)
    print(f"the driver's peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MiB")
    print(f"one summary: {summary_bytes(root)} bytes")
    is_equal = analysis.top == local and len(analysis.results) == ranks
    print("the results are equal" if is_equal else "the results DIFFER")
    return is_equal


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, default=1024)
    parser.add_argument("--kernels", type=int, default=200, help="on each rank")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as root:
        return 0 if measure(Path(root), args.ranks, args.kernels) else 1


if __name__ == "__main__":
    sys.exit(main())
