#!/usr/bin/env python3
"""Check the findings and the predictions of npuprof against a simulator that shares no code with it.

`torch_job` is causal, so two runs with one seed give the true effect of a change. It prints each case, and the scores.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

LARGE = "--width 4096 --tokens 1024"
HEALTHY = [
    "cluster",
    "cluster --unmarked --steps 8",
    f"cluster --ranks 2 {LARGE}",
    f"cluster --ranks 16 --hosts 2 {LARGE}",
    "full --ranks 4",
    "l0 --ranks 2",
    "l0 --ranks 8 --steps 2 --scale loader=130",
    "vllm --ranks 8",
]
# A job, then a change and its rank, then the first finding's code and its cause or subject.
FAULTS: list[tuple[str, str, int | None, str, str | None]] = [
    *[
        (job, scale, rank, code, cause)
        for job, rank in [
            ("cluster", 2),
            ("cluster --ranks 2", 0),
            ("cluster --unmarked --steps 8", 1),
            (f"cluster --ranks 8 {LARGE}", 5),
            (f"cluster --ranks 16 --hosts 2 {LARGE}", 11),
            ("full --ranks 4", 3),
            ("vllm --ranks 4 --steps 4", 1),
        ]
        for scale, code, cause in [
            ("chip=1.3", "slow-rank", "chip"),
            ("MatMulV2=2", "slow-rank", "chip"),
            ("host=4", "slow-rank", "host"),
            ("link=12", "slow-link", None),
        ]
    ],
    ("cluster --ranks 64 --hosts 8 --layers 1", "chip=2", 41, "slow-rank", "chip"),
    ("l0 --ranks 2", "chip=1.5", 1, "slow-rank", "chip"),
    ("l0 --ranks 2", "host=4", 0, "slow-rank", "host"),
    ("pipeline", "chip=3", 0, "slow-rank", "chip"),
    ("pipeline", "link=40", 3, "slow-link", None),
    ("pipeline", "chip=1", None, "pipeline-imbalance", "stage"),
    ("pipeline --ranks 2", "chip=1", None, "pipeline-imbalance", "stage"),
    ("pipeline --ranks 8 --hosts 2 --unmarked", "chip=1", None, "pipeline-imbalance", "stage"),
    ("full", "loader=130", None, "data-loading", None),
    ("full --ranks 4", "loader=30", None, "data-loading", None),
    ("full --ranks 4", "loader=130", 2, "slow-rank", "host"),
    ("vllm --unmarked --steps 8", "python=40", None, "host-bound", "_prepare_inputs"),
    ("vllm --ranks 2", "python=40", None, "host-bound", "_prepare_inputs"),
    ("vllm --ranks 4", "python=40", 3, "slow-rank", "host"),
]
# A job, and changes that each end in @RANK if they are on one rank.
CHANGES = [
    ("vllm --steps 4", "MatMulV2=0.5 chip=2 host=0.5 host=2"),
    (f"vllm --steps 4 {LARGE}", "MatMulV2=0.5 chip=0.1 host=0.5 host=4"),
    ("vllm --eager --steps 4", "MatMulV2=0.5 chip=3 host=0.3"),
    ("full", "chip=0.5 chip=3 host=0.5 host=2 loader=20"),
    ("l0", "chip=3 host=0.5"),
    ("cluster", "link=12 link=12@2 chip=2@1 host=2@3 host=0.5"),
    (f"cluster {LARGE}", "link=0.5 link=4 link=12@2 chip=1.5@1 host=5@3 MatMulV2=0.5"),
    (f"cluster --hosts 2 {LARGE}", "link=4 chip=2@3"),
    ("pipeline", "chip=0.6@1 chip=2@0 link=12@3 host=8 MatMulV2=0.5"),
    (f"full --ranks 4 {LARGE}", "link=6 link=12@1 chip=0.5"),
]
TOLERANCE = 0.03
LEAST_SCORE = 0.95


@dataclass
class Rig:
    npuprof: Path
    simulator: Path
    folder: Path

    def simulate(self, job: str, seed: int, change: list[str]) -> Path:
        out = Path(tempfile.mkdtemp(dir=self.folder))
        words = ["--preset", *job.split(), "--seed", str(seed), *change]
        subprocess.run([self.simulator, out, *words], check=True, stdout=subprocess.DEVNULL)
        return out

    def ask(self, command: str, profiles: Path, options: list[str]) -> Any:
        return json.loads(subprocess.check_output([self.npuprof, command, profiles, "--json", *options]))


def change_of(scale: str, rank: int | str | None) -> list[str]:
    return ["--scale", scale] + ([] if rank in (None, "") else ["--only-rank", str(rank)])


def show(is_right: bool, text: str) -> bool:
    print("ok   " if is_right else "WRONG", text, flush=True)
    return is_right


def check_healthy(rig: Rig) -> list[bool]:
    results = []
    for seed, job in enumerate(HEALTHY, 100):
        findings = rig.ask("top", rig.simulate(job, seed, []), [])["findings"]
        blamed = [finding["title"] for finding in findings if finding["ranks"]]
        results.append(show(not blamed, f"{job}: {blamed or 'no culprit'}"))
    return results


def check_faults(rig: Rig) -> list[bool]:
    results = []
    for seed, (job, scale, rank, code, detail) in zip(count(1), FAULTS):
        answer = rig.ask("top", rig.simulate(job, seed, change_of(scale, rank)), [])
        first = answer["findings"][0]
        last_stage = list(range(1, answer["ranks"], 2))
        ranks = last_stage if code == "pipeline-imbalance" else [] if rank is None else [rank]
        is_right = (first["code"], first["ranks"]) == (code, ranks)
        is_right &= detail in (None, first["facts"].get("cause"), first["subject"])
        results.append(show(is_right, f"{job} {scale} on {ranks}: {first['title']}"))
    return results


def check_predictions(rig: Rig) -> list[bool]:
    results = []
    for job, changes in CHANGES:
        before = rig.simulate(job, 1, [])
        for scale, _, rank in (change.partition("@") for change in changes.split()):
            change = change_of(scale, rank)
            steps = rig.ask("top", rig.simulate(job, 1, change), [])["steps"]
            truth = sum(step["duration_ns"] for step in steps) / len(steps)
            error = rig.ask("whatif", before, change)["after_ns"] / truth - 1
            results.append(show(abs(error) <= TOLERANCE, f"{job} {' '.join(change)}: {error:+.2%}"))
    return results


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("npuprof", type=Path)
    parser.add_argument("torch_job", type=Path)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        rig = Rig(args.npuprof.resolve(), args.torch_job.resolve(), Path(folder))
        healthy, faults, predictions = check_healthy(rig), check_faults(rig), check_predictions(rig)
    for name, results in [("healthy jobs", healthy), ("first findings", faults), ("predictions", predictions)]:
        print(f"{name}: {sum(results)} of {len(results)} right")
    return int(not all(healthy) or any(sum(part) < LEAST_SCORE * len(part) for part in (faults, predictions)))


if __name__ == "__main__":
    sys.exit(main())
