"""The twin of time_steps.cpp, for the Python peers.

time_steps.py {pytorch,inductor,inductor-tuned,jax} FOLDER
"""

import json
import re
import statistics
import sys
import time
from pathlib import Path

from problem import BATCHES, Problem, Step
from results import Figures

FIRST_STEPS = 12
FEWEST_ROUNDS, MOST_ROUNDS = 3, 100
SECONDS = 1.5


def make_step(peer: str, problem: Problem) -> Step:
    """Each peer has an environment of its own, which lacks the other's library."""
    if peer == "jax":
        import jax_models

        return jax_models.make_step(problem)
    import torch_models

    return torch_models.make_step(problem, peer)


def run(step: Step, count: int) -> tuple[float, list[float]]:
    """Returns the seconds that the steps took, and their losses."""
    start = time.perf_counter()
    losses = [step(number % BATCHES) for number in range(count)]
    return time.perf_counter() - start, losses


def median_seconds(step: Step) -> float:
    rounds: list[float] = []
    while len(rounds) < FEWEST_ROUNDS or (sum(rounds) < SECONDS and len(rounds) < MOST_ROUNDS):
        rounds.append(run(step, BATCHES)[0])
    return statistics.median(rounds) / BATCHES


def first_steps(step: Step) -> Figures:
    seconds, losses = run(step, FIRST_STEPS)
    return {"first_steps": seconds, "first_loss": losses[0], "last_loss": losses[-1]}


def main(peer: str, folder: str) -> None:
    step = make_step(peer, Problem(Path(folder)))
    figures = first_steps(step) | {"step": median_seconds(step)}
    figures["peak_kib"] = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
    print(json.dumps(figures))


if __name__ == "__main__":
    main(*sys.argv[1:])
