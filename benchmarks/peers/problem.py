"""A training problem, as `time_steps MODEL FOLDER` saved it."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Named = dict[str, Any]
Step = Callable[[int], float]  # Trains on one of the batches, and returns the loss.

BATCHES = 4
LEARNING_RATE = 1e-3


class Problem:
    def __init__(self, folder: Path) -> None:
        index = json.loads((folder / "index.json").read_text())
        self.model: str = index["model"]
        self.sizes: dict[str, int] = index["sizes"]
        self.device = "cuda" if self.sizes["cuda"] else "cpu"
        self.parameters: Named = {}
        self.batches: list[Named] = [{} for _ in range(BATCHES)]
        for number, entry in enumerate(index["tensors"]):
            name = entry["name"]
            array = np.fromfile(folder / str(number), entry["dtype"]).reshape(entry["shape"])
            lacking = [batch for batch in self.batches if name not in batch]
            for holder in {"parameter": [self.parameters], "constant": lacking, "batch": lacking[:1]}[entry["role"]]:
                holder[name] = array
