"""The models of models.cpp, in PyTorch, with its fused Adam."""

import ctypes
import sys
from pathlib import Path

import torch
from problem import LEARNING_RATE, Named, Problem, Step
from published import PublishedModels
from torch import Tensor
from torch._inductor import config as inductor
from torch.nn import functional

SPLIT_CAT_PASSES = [
    "normalization_pass",
    "merge_splits_pass",
    "merge_getitem_cat_pass",
    "mutate_cat_pass",
    "split_cat_pass",
    "unbind_stack_pass",
]


class Models:
    """Each model is a method that takes one batch's tensors by name."""

    def __init__(self, problem: Problem) -> None:
        self.sizes = problem.sizes
        self.parameters: Named = {name: torch.tensor(x, requires_grad=True) for name, x in problem.parameters.items()}

    def affine(self, name: str, x: Tensor) -> Tensor:
        return functional.linear(x, self.parameters[f"{name}.weight"], self.parameters[f"{name}.bias"])

    def gated_layer(self, number: int, x: Tensor) -> Tensor:
        gate, value = self.affine(f"widen{number}", x).chunk(2, -1)
        return self.affine(f"narrow{number}", functional.silu(gate) * value)

    def mlp(self, images: Tensor, labels: Tensor) -> Tensor:
        upper = self.affine("second", self.affine("first", images).relu()).relu()
        return functional.cross_entropy(self.affine("head", upper), labels)

    def lstm(self, rows: Tensor, labels: Tensor) -> Tensor:
        output = memory = torch.zeros(len(rows), self.sizes["hidden"])
        outputs = []
        for row in rows.unbind(1):
            admit, retain, candidate, emit = self.affine("cell", torch.cat([row, output], 1)).chunk(4, 1)
            memory = retain.sigmoid() * memory + admit.sigmoid() * candidate.tanh()
            output = emit.sigmoid() * memory.tanh()
            outputs.append(output)
        return functional.cross_entropy(self.affine("head", torch.stack(outputs).mean(0)), labels)

    def towers(self, inputs: Tensor, labels: Tensor) -> Tensor:
        features = []
        for i, piece in enumerate(self.affine("embed", inputs).split(self.sizes["width"], 1)):
            deviation = piece - piece.mean(1, True)
            scale = (deviation.square().mean(1, True) + 1e-5).rsqrt()
            features.append((deviation * scale * self.parameters[f"gain{i}"] + self.parameters[f"shift{i}"]).tanh())
        stacked = torch.stack(features, 1)
        dots = (stacked @ stacked.mT).flatten(1) / self.sizes["width"]
        return functional.cross_entropy(self.affine("head", torch.cat([inputs, dots], 1)), labels)

    def flow(self, points: Tensor) -> Tensor:
        log_volume = torch.zeros(len(points))
        for i in range(self.sizes["depth"]):
            kept, moved = points.chunk(2, 1)
            stretch, offset = self.affine(f"narrow{i}", self.affine(f"widen{i}", kept).tanh()).chunk(2, 1)
            log_stretch = stretch.tanh()
            points = torch.cat([moved * log_stretch.exp() + offset, kept], 1)
            log_volume = log_volume + log_stretch.sum(1)
        return (points.square().sum(1) * 0.5 - log_volume).mean()

    def orbits(self, starts: Tensor, goals: Tensor) -> Tensor:
        tick = 0.05
        state = starts + self.parameters["nudge"]
        for _ in range(self.sizes["steps"]):
            x, y, speed_x, speed_y = state.unbind(1)
            nearness = (x * x + y * y + 0.5).rsqrt()
            impulse = self.parameters["mass"] * nearness * nearness * nearness * tick
            speed_x, speed_y = speed_x - impulse * x, speed_y - impulse * y
            state = torch.stack([x + speed_x * tick, y + speed_y * tick, speed_x, speed_y], 1)
        return (state - goals).square().mean()

    def gates(self, inputs: Tensor) -> Tensor:
        value, gate, other = (inputs + self.parameters["bias"]).chunk(3, 1)
        return (torch.cat([value * gate.sigmoid(), other.relu() - value], 1) * self.parameters["gain"]).square().mean()

    def moe(self, tokens: Tensor, goals: Tensor) -> Tensor:
        odds = self.affine("router", tokens).softmax(1)
        expert = odds.argmax(1)
        by_expert = expert.argsort()
        # bincount's length depends on its input, which would break the graph.
        counts = functional.one_hot(expert, self.sizes["experts"]).sum(0)
        loads = tokens.index_select(0, by_expert).split(counts.tolist())
        answers = torch.cat([self.gated_layer(i, load) for i, load in enumerate(loads)])
        weighted = answers.index_select(0, by_expert.argsort()) * odds.gather(1, expert.unsqueeze(1))
        return (weighted - goals).square().mean()

    def masked(self, raw: Tensor, boxes: Tensor, overlaps: Tensor) -> Tensor:
        box, score = (raw * self.parameters["gain"] + self.parameters["shift"]).split([4, 1], 2)
        misses = (box - boxes).masked_select(overlaps > 0.7)
        alarms = score.masked_select((overlaps < 0.3) & (score > 0))
        return (misses.square() + 1).sqrt().mean() + alarms.exp().log1p().mean()

    def gpt(self, text: Tensor, labels: Tensor, cosines: Tensor, sines: Tensor) -> Tensor:
        def turned(x: Tensor) -> Tensor:
            real, imaginary = x.chunk(2, -1)
            return torch.cat([real * cosines - imaginary * sines, real * sines + imaginary * cosines], -1)

        def normalised(x: Tensor) -> Tensor:
            return functional.layer_norm(x, [self.sizes["width"]])

        x = functional.embedding(text, self.parameters["letters"])
        for i in range(self.sizes["depth"]):
            thirds = self.affine(f"attend{i}", normalised(x)).chunk(3, 2)
            query, key, value = (third.unflatten(2, (self.sizes["heads"], -1)).transpose(1, 2) for third in thirds)
            read = functional.scaled_dot_product_attention(turned(query), turned(key), value, is_causal=True)
            x = x + self.affine(f"mix{i}", read.transpose(1, 2).flatten(2))
            x = x + self.gated_layer(i, normalised(x))
        return functional.cross_entropy(self.affine("head", normalised(x)).flatten(0, 1), labels)

    def densenet(self, images: Tensor, labels: Tensor) -> Tensor:
        maps = [functional.max_pool2d(functional.conv2d(images, self.parameters["stem"], padding=1), 2)]
        for i in range(self.sizes["depth"]):
            gain, shift, filters = (self.parameters[f"{name}{i}"] for name in ("gain", "shift", "filters"))
            active = functional.batch_norm(torch.cat(maps, 1), None, None, gain, shift, training=True).relu()
            maps.append(functional.conv2d(active, filters, padding=1))
        return functional.cross_entropy(self.affine("head", torch.cat(maps, 1).mean((2, 3))), labels)


def configure(is_tuned: bool) -> None:
    # In conda-forge's build SLEEF is a library apart. Without it Inductor finds no vector code that links.
    ctypes.CDLL(str(Path(sys.prefix, "lib", "libsleef.so")), mode=ctypes.RTLD_GLOBAL)
    inductor.cpp.vec_isa_ok = True
    for setting in ("capture_scalar_outputs", "capture_dynamic_output_shape_ops"):
        setattr(torch._dynamo.config, setting, True)
    if is_tuned:
        inductor.cpp_wrapper = True
        inductor.pre_grad_fusion_options = {name: {} for name in SPLIT_CAT_PASSES}


def make_step(problem: Problem, peer: str) -> Step:
    models: PublishedModels | Models
    models = PublishedModels(problem) if hasattr(PublishedModels, problem.model) else Models(problem)
    if peer != "pytorch":
        if problem.device == "cpu":
            configure(is_tuned=peer == "inductor-tuned")
        # Generation reads each token, so only the work between two reads can be compiled.
        compiled = "next_logits" if problem.model == "decode" else problem.model
        setattr(models, compiled, torch.compile(getattr(models, compiled), fullgraph=True))
    loss_on = getattr(models, problem.model)
    batches = [{name: torch.tensor(x, device=problem.device) for name, x in batch.items()} for batch in problem.batches]
    optimizer = torch.optim.Adam(models.parameters.values(), LEARNING_RATE, fused=True)

    def step(batch: int) -> float:
        optimizer.zero_grad()
        with torch.autocast(problem.device, torch.bfloat16, enabled=bool(problem.sizes.get("autocast"))):
            loss = loss_on(**batches[batch])
        if loss.requires_grad:
            loss.backward()
            optimizer.step()
        return float(loss.item())

    return step
