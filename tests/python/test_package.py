import importlib.metadata
import importlib.resources
import subprocess
import sys
import sysconfig
from pathlib import Path

import npuprof
import pytest

COMMANDS = [[Path(sysconfig.get_path("scripts")) / "npuprof"], [sys.executable, "-m", "npuprof"]]


def run(*words):
    return subprocess.run(words, capture_output=True, text=True, check=False)


def test_the_wheel_is_typed_and_needs_nothing_else():
    files = {file.name for file in importlib.resources.files("npuprof").iterdir()}
    assert {"py.typed", "_native.pyi", "_native.abi3.so"} <= files
    assert not [each for each in importlib.metadata.requires("npuprof") or [] if "extra ==" not in each]
    assert npuprof.__version__ == importlib.metadata.version("npuprof")


@pytest.mark.parametrize("command", COMMANDS)
def test_the_command_gives_its_exit_codes(command, profiles, tmp_path):
    assert run(*command, "torch", tmp_path).returncode == 1
    assert run(*command, "torch", "--type=csv").returncode == 2
    done = run(*command, "torch", profiles(1)[0])
    assert (done.returncode, "kernel_details.csv" in done.stdout) == (0, True)


@pytest.mark.parametrize("command", COMMANDS)
def test_its_shim_runs_this_installation(command, tmp_path):
    assert run(*command, "shim", tmp_path).returncode == 0
    assert run(tmp_path / "bin" / "msprof", "--version").stdout == f"npuprof {npuprof.__version__}\n"
