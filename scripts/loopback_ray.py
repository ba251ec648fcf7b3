"""A real Ray cluster that talks only to 127.0.0.1, for tests and benchmarks. As a program, this is one of its nodes.

Each node has a working directory of its own, so a path below `LOCAL_DISK` is a different folder on each.
"""

from __future__ import annotations

import contextlib
import os
import secrets
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

LOCAL_DISK = Path("/proc/self/cwd")

_ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Without this, Ray replaces 127.0.0.1 with the machine's outward address.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    # Other users of the machine can reach 127.0.0.1 too.
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(32),
    # A node that refuses connections is soon dead, and one that is only slow is not.
    "RAY_health_check_initial_delay_ms": "0",
    "RAY_health_check_period_ms": "500",
    "RAY_health_check_timeout_ms": "60000",
    "RAY_raylet_start_wait_time_s": "300",
    "RAY_agent_register_timeout_ms": "300000",
    "RAY_worker_register_timeout_seconds": "300",
}


@dataclass(frozen=True)
class Node:
    session: int

    def processes(self) -> Iterator[int]:
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if os.getsid(int(entry.name)) == self.session:
                    yield int(entry.name)

    def kill(self) -> None:
        """As a power cut would. The group goes first, so that no new worker is started."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.session, signal.SIGKILL)
        for process in self.processes():
            with contextlib.suppress(ProcessLookupError):
                os.kill(process, signal.SIGKILL)


@contextlib.contextmanager
def cluster(disks: Sequence[Path], cpus: int = 1) -> Iterator[tuple[str, list[Node]]]:
    """The address and the nodes, one for each disk. The first is the head."""
    if "ray" in sys.modules:
        raise RuntimeError("Ray reads its settings when it is imported, so start the cluster before that")
    with contextlib.ExitStack() as stack:
        stack.enter_context(mock.patch.dict(os.environ, _ENVIRONMENT))
        # The paths of Ray's sockets must be short.
        state = stack.enter_context(tempfile.TemporaryDirectory(prefix="ray", dir="/tmp"))
        address, nodes = "", []
        for disk in disks:
            words = [sys.executable, str(Path(__file__).resolve()), state, str(cpus), address]
            pipe = subprocess.PIPE
            process = subprocess.Popen(words, cwd=disk, stdin=pipe, stdout=pipe, text=True, start_new_session=True)
            stack.enter_context(process)
            nodes.append(Node(process.pid))
            stack.callback(nodes[-1].kill)
            address = next((line.strip() for line in process.stdout or () if line.startswith("127.0.0.1:")), "")
            if not address:
                raise RuntimeError("a Ray node did not start on 127.0.0.1")
        yield address, nodes


def _serve(state: str, cpus: str, head: str) -> None:
    """Runs a node until whoever started it is gone."""
    from ray._private import node, parameter, services

    settings = parameter.RayParams(
        node_ip_address="127.0.0.1",
        gcs_address=head or None,
        temp_dir=state,
        num_cpus=int(cpus),
        num_gpus=0,
        object_store_memory=80 << 20,
        min_worker_port=0,
        max_worker_port=0,
        include_dashboard=False,
        include_log_monitor=False,  # type: ignore[arg-type]
        no_monitor=True,
    )
    # With the dashboard and usage statistics off, `ray start` still runs this server, which asks the clouds' metadata
    # addresses where it is and reports that statistics are off.
    with mock.patch.object(node.Node, "start_api_server"):
        started = node.Node(settings, head=not head)
    services.wait_for_node(started.gcs_address, started.plasma_store_socket_name, timeout=300)
    print(started.gcs_address, flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    _serve(*sys.argv[1:])
