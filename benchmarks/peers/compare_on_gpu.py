"""Times the published architectures on a GPU in weft, eager PyTorch and torch.compile, and prints Markdown tables.

Each model runs in float32, and in bfloat16 under autocast. torch.compile takes minutes, so every model is compiled at
once, in a process of its own. The timings then take turns. It fails if a contender does, or if any losses differ.
"""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from multiprocessing.connection import Connection
from pathlib import Path

import time_steps
from problem import Problem, Step
from results import Figures, Results, print_table, trains_alike

# Sizes that people train at on one GPU.
MODELS = [
    "gpt2:batch=8:length=1024:depth=12",
    "llama:batch=8:length=1024:depth=8:vocabulary=49152",
    "resnet:batch=128:side=224",
    "mobilenet:batch=64:side=224",
    "unet:batch=128",
    "dlrm:batch=8192",
    "gnn:nodes=170000:edges=1200000",
    "decode:tokens=32",
]
CONTENDERS = ["pytorch", "inductor", "weft"]


def timed(step: Step) -> Figures:
    import torch

    torch.cuda.reset_peak_memory_stats()
    return {"step": time_steps.median_seconds(step), "peak_tensor_bytes": torch.cuda.max_memory_allocated()}


def run_peers(weft: Path, model: str, folder: Path, parent: Connection) -> None:
    """Sends the figures of torch.compile's first steps, waits for its turn, and then sends each peer's figures."""
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(folder / "inductor")
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "2"
    subprocess.run([weft, f"{model}:cuda=1", folder], check=True)
    import torch

    problem = Problem(folder)
    step = time_steps.make_step("inductor", problem)
    compiled = time_steps.first_steps(step)
    torch.cuda.empty_cache()
    parent.send(compiled)
    parent.recv()
    compiled |= timed(step)
    del step
    torch.compiler.reset()
    step = time_steps.make_step("pytorch", problem)
    parent.send({"pytorch": time_steps.first_steps(step) | timed(step), "inductor": compiled})


def time_weft(weft: Path, model: str, seconds: float) -> Figures:
    done = subprocess.run([weft, f"{model}:cuda=1"], stdout=subprocess.PIPE, check=True, timeout=seconds)
    figures: Figures = json.loads(done.stdout)
    return figures


def compare(weft: Path, models: list[str], deadline: float, work: Path) -> Results:
    """A model that fails, or is not done by the deadline, is reported and left out."""

    def receive(child: Connection, until: float) -> dict[str, Figures]:
        if not child.poll(max(0, until - time.monotonic())):
            raise TimeoutError("PyTorch ran out of time")
        answer: dict[str, Figures] = child.recv()
        return answer

    compiling_deadline = (time.monotonic() + deadline) / 2
    workers = {}
    for model in models:
        child, parent = multiprocessing.Pipe()
        folder = Path(tempfile.mkdtemp(dir=work))
        process = multiprocessing.Process(target=run_peers, args=(weft, model, folder, parent))
        process.start()
        parent.close()
        workers[model] = process, child

    for model, (process, child) in list(workers.items()):
        try:
            receive(child, compiling_deadline)
        except (EOFError, TimeoutError) as error:
            print(f"{model}: torch.compile failed: {error!r}", file=sys.stderr)
            process.kill()
            del workers[model]

    results: Results = {}
    for model, (process, child) in workers.items():
        try:
            child.send(None)
            row = receive(child, deadline)
        except (EOFError, TimeoutError) as error:
            print(f"{model}: PyTorch failed: {error!r}", file=sys.stderr)
        else:
            results[model] = row
        process.kill()

    for model in list(results):
        try:
            results[model]["weft"] = time_weft(weft, model, max(0, deadline - time.monotonic()))
        except subprocess.SubprocessError as error:
            print(f"{model}: weft failed: {error}; the peers gave {results.pop(model)}", file=sys.stderr)
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("weft", type=Path, help="the program weft_time_steps")
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--seconds", type=float, default=400, help="the limit on the whole comparison")
    parser.add_argument("--json", type=Path, help="a file for all the figures")
    options = parser.parse_args()
    models = [model + precision for precision in ("", ":autocast=1") for model in options.models]
    with tempfile.TemporaryDirectory() as work:
        results = compare(options.weft, models, time.monotonic() + options.seconds, Path(work))
    if options.json:
        options.json.write_text(json.dumps(results, indent=1))
    if results:
        print_table("Step, µs", results, lambda figures: figures["step"] * 1e6)
        print_table("Peak memory, MiB", results, lambda figures: figures["peak_tensor_bytes"] / 2**20)
    faults = [f"{model} was not timed" for model in models if model not in results]
    for model, row in results.items():
        faults += [
            f"on {model}, the losses of {each} differ from eager PyTorch's"
            for each in CONTENDERS
            if not trains_alike(f"{model}:cuda=1", row[each], row["pytorch"])
        ]
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
