"""Checks and prints the figures of a comparison."""

import math
import statistics
from collections.abc import Callable

PUBLISHED = ["gpt2", "llama", "resnet", "mobilenet", "unet", "dlrm", "gnn", "decode"]

Figures = dict[str, float]
Results = dict[str, dict[str, Figures]]  # By model, and then by contender.


def is_published(model: str) -> bool:
    return model.split(":")[0] in PUBLISHED


def trains_alike(model: str, a: Figures, b: Figures) -> bool:
    """Twelve steps of a deep model amplify rounding errors, and bfloat16 begins with larger ones."""
    first, later = (1e-2, 0.1) if "autocast=1" in model else (1e-4, 0.05 if is_published(model) else 1e-2)
    falls = [each["first_loss"] - each["last_loss"] for each in (a, b)]
    return math.isclose(a["first_loss"], b["first_loss"], rel_tol=first) and math.isclose(
        falls[0], falls[1], rel_tol=later, abs_tol=2e-5
    )


def print_table(title: str, results: Results, figure: Callable[[Figures], float]) -> None:
    """Its last column is the lowest figure of any peer, over weft's."""
    contenders = list(next(iter(results.values())))
    print(f"| {title} | {' | '.join(contenders)} | Best peer / weft |\n{'|---' * (len(contenders) + 2)}|")
    ratios = []
    for model, row in results.items():
        *peers, weft = (figure(row[contender]) for contender in contenders)
        ratios.append(min(peers) / weft)
        print(f"| `{model}` | {' | '.join(f'{value:,.0f}' for value in [*peers, weft])} | {ratios[-1]:.2f} |")
    print(f"| Geometric mean |{' |' * len(contenders)} {statistics.geometric_mean(ratios):.2f} |\n")
