import shutil
import subprocess
import sys

import pytest


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    """The demo's PyTorch profile."""
    root = tmp_path_factory.mktemp("demo")
    subprocess.run(
        [sys.executable, "-m", "npuprof", "demo", root, "--torch", "--kernels=100"], check=True, capture_output=True
    )
    return min(path.parent for path in root.rglob("FRAMEWORK"))


@pytest.fixture
def profiles(simulated, tmp_path):
    """Makes some copies of one profile under one folder."""

    def make(count):
        paths = [tmp_path / "性能 data.v1" / f"worker_{number:03}_ascend_pt" for number in range(count)]
        for path in paths:
            shutil.copytree(simulated, path, ignore=shutil.ignore_patterns("ASCEND_PROFILER_OUTPUT"))
        return paths

    return make
