#!/usr/bin/env python3
"""Check the findings and the predictions of npuprof against a simulator that shares no code with it.

`torch_job` is causal, so two runs with one seed give the true effect of a change. It prints each case, and the scores.
"""

from __future__ import annotations

import argparse
import json
import random
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from statistics import fmean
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
DRAWN_JOBS = 70
# A drawn fault counts if it lengthens the step by this factor. A lesser one may rightly go unreported.
HARMFUL = 1.03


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
            truth = mean_step(rig.ask("top", rig.simulate(job, 1, change), []))
            results.append(check_prediction(rig, job, before, change, truth))
    return results


def mean_step(answer: Any) -> float:
    return fmean(step["duration_ns"] for step in answer["steps"])


def check_prediction(rig: Rig, job: str, before: Path, change: list[str], truth: float) -> bool:
    error = rig.ask("whatif", before, change)["after_ns"] / truth - 1
    return show(abs(error) <= TOLERANCE, f"{job} {' '.join(change)}: {error:+.2%}")


def draw(chance: random.Random) -> tuple[str, str, float, int, int]:
    """A job, what is slow in it, by which factor and on which rank, and a seed."""
    preset = chance.choice(["cluster", "vllm", "full", "l0", "pipeline"])
    ranks = chance.choice([2, 4, 6, 8, 12])
    job = f"{preset} --ranks {ranks} --hosts {chance.choice([1, 2]) if ranks > 2 else 1}"
    job += f" --steps {chance.randint(2, 9)} --layers {chance.randint(1, 5)}"
    job += f" --width {chance.choice([512, 2048, 3072, 5120])} --tokens {chance.choice([128, 512, 768, 2048])}"
    job += chance.choice(["", " --unmarked"])
    factors: dict[str, tuple[float, float]] = {"chip": (1.15, 2.5), "MatMulV2": (1.3, 3), "host": (2, 8)}
    if preset != "l0":
        factors["link"] = (3, 20)
    if preset in ("full", "l0"):
        factors["loader"] = (20, 200)
    if preset in ("cluster", "vllm"):
        factors["python"] = (10, 80)
    what = chance.choice(sorted(factors))
    return job, what, round(chance.uniform(*factors[what]), 2), chance.randrange(ranks), chance.randrange(1000, 10**6)


def check_drawn(rig: Rig, seed: int) -> tuple[list[bool], list[bool], list[bool]]:
    """Each job runs with and without its fault. A pipeline always has its heavier stage, which is not counted."""
    chance, healthy, faults, predictions = random.Random(seed), [], [], []
    for job, what, factor, rank, own_seed in (draw(chance) for _ in range(DRAWN_JOBS)):
        change = change_of(f"{what}={factor}", rank)
        folders = [rig.simulate(job, own_seed, scales) for scales in ([], change)]
        before, after = (rig.ask("top", folder, []) for folder in folders)
        last_stage = ("stage", list(range(1, before["ranks"], 2))) if job.startswith("pipeline") else None
        innocent, blamed = (
            [found for one in answer["findings"] if (found := (one["facts"].get("cause"), one["ranks"]))[1]]
            for answer in (before, after)
        )
        healthy.append(show(innocent == ([last_stage] if last_stage else []), f"{job}: {innocent or 'no culprit'}"))
        if mean_step(after) > HARMFUL * mean_step(before):
            cause = {"link": "link", "chip": "chip", "MatMulV2": "chip"}.get(what, "host")
            first = next((found for found in blamed if found != last_stage), None)
            faults.append(show(first == (cause, [rank]), f"{job} {' '.join(change)}: {first}"))
        # The job without the fault has no such function to scale.
        if what != "python":
            predictions.append(check_prediction(rig, job, folders[0], change, mean_step(after)))
        for folder in folders:
            shutil.rmtree(folder)
    return healthy, faults, predictions


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("npuprof", type=Path)
    parser.add_argument("torch_job", type=Path)
    parser.add_argument("--draw", type=int, metavar="SEED", help="check random jobs in place of the fixed ones")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        rig = Rig(args.npuprof.resolve(), args.torch_job.resolve(), Path(folder))
        if args.draw is None:
            healthy, faults, predictions = check_healthy(rig), check_faults(rig), check_predictions(rig)
        else:
            healthy, faults, predictions = check_drawn(rig, args.draw)
    for name, results in [("healthy jobs", healthy), ("first findings", faults), ("predictions", predictions)]:
        print(f"{name}: {sum(results)} of {len(results)} right")
    return int(not all(healthy) or any(sum(part) < LEAST_SCORE * len(part) for part in (faults, predictions)))


if __name__ == "__main__":
    sys.exit(main())
