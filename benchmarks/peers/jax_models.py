"""The models of models.cpp, under one jax.jit with their gradients and Adam.

They are in JAX's own style: a long loop is a scan, and a size that depends on values is a mask.
"""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array, lax, nn
from problem import LEARNING_RATE, Named, Problem, Step

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8
Pair = tuple[Array, Array]


def classification_loss(scores: Array, labels: Array) -> Array:
    return -jnp.take_along_axis(nn.log_softmax(scores), labels[:, None], axis=1).mean()


class Models:
    """Each model is a method that takes one batch's arrays by name."""

    def __init__(self, sizes: dict[str, int], parameters: Named) -> None:
        self.sizes = sizes
        self.parameters = parameters

    def affine(self, name: str, x: Array) -> Array:
        return x @ self.parameters[f"{name}.weight"].T + self.parameters[f"{name}.bias"]

    def gated_layer(self, number: int, x: Array) -> Array:
        gate, value = jnp.split(self.affine(f"widen{number}", x), 2, -1)
        return self.affine(f"narrow{number}", nn.silu(gate) * value)

    def mlp(self, images: Array, labels: Array) -> Array:
        upper = nn.relu(self.affine("second", nn.relu(self.affine("first", images))))
        return classification_loss(self.affine("head", upper), labels)

    def lstm(self, rows: Array, labels: Array) -> Array:
        def advance(state: Pair, row: Array) -> tuple[Pair, Array]:
            output, memory = state
            admit, retain, candidate, emit = jnp.split(self.affine("cell", jnp.hstack([row, output])), 4, 1)
            memory = nn.sigmoid(retain) * memory + nn.sigmoid(admit) * jnp.tanh(candidate)
            output = nn.sigmoid(emit) * jnp.tanh(memory)
            return (output, memory), output

        blank = jnp.zeros((len(rows), self.sizes["hidden"]))
        _, outputs = lax.scan(advance, (blank, blank), rows.swapaxes(0, 1))
        return classification_loss(self.affine("head", outputs.mean(0)), labels)

    def towers(self, inputs: Array, labels: Array) -> Array:
        features = []
        for i, piece in enumerate(jnp.split(self.affine("embed", inputs), self.sizes["count"], 1)):
            deviation = piece - piece.mean(1, keepdims=True)
            scale = lax.rsqrt(jnp.square(deviation).mean(1, keepdims=True) + 1e-5)
            features.append(jnp.tanh(deviation * scale * self.parameters[f"gain{i}"] + self.parameters[f"shift{i}"]))
        stacked = jnp.stack(features, 1)
        dots = (stacked @ stacked.mT).reshape(len(inputs), -1) / self.sizes["width"]
        return classification_loss(self.affine("head", jnp.hstack([inputs, dots])), labels)

    def flow(self, points: Array) -> Array:
        log_volume = jnp.zeros(len(points))
        for i in range(self.sizes["depth"]):
            kept, moved = jnp.split(points, 2, 1)
            stretch, offset = jnp.split(self.affine(f"narrow{i}", jnp.tanh(self.affine(f"widen{i}", kept))), 2, 1)
            log_stretch = jnp.tanh(stretch)
            points = jnp.hstack([moved * jnp.exp(log_stretch) + offset, kept])
            log_volume += log_stretch.sum(1)
        return (jnp.square(points).sum(1) * 0.5 - log_volume).mean()

    def orbits(self, starts: Array, goals: Array) -> Array:
        tick = 0.05

        def advance(_: int, state: Array) -> Array:
            x, y, speed_x, speed_y = jnp.unstack(state, axis=1)
            nearness = lax.rsqrt(x * x + y * y + 0.5)
            impulse = self.parameters["mass"] * nearness * nearness * nearness * tick
            speed_x, speed_y = speed_x - impulse * x, speed_y - impulse * y
            return jnp.stack([x + speed_x * tick, y + speed_y * tick, speed_x, speed_y], 1)

        state = lax.fori_loop(0, self.sizes["steps"], advance, starts + self.parameters["nudge"])
        return jnp.square(state - goals).mean()

    def gates(self, inputs: Array) -> Array:
        value, gate, other = jnp.split(inputs + self.parameters["bias"], 3, 1)
        joined = jnp.hstack([value * nn.sigmoid(gate), nn.relu(other) - value])
        return jnp.square(joined * self.parameters["gain"]).mean()

    def moe(self, tokens: Array, goals: Array) -> Array:
        odds = nn.softmax(self.affine("router", tokens), 1)
        expert = odds.argmax(1, keepdims=True)
        answers = sum(jnp.where(expert == i, self.gated_layer(i, tokens), 0) for i in range(self.sizes["experts"]))
        return jnp.square(answers * jnp.take_along_axis(odds, expert, 1) - goals).mean()

    def masked(self, raw: Array, boxes: Array, overlaps: Array) -> Array:
        box, score = jnp.split(raw * self.parameters["gain"] + self.parameters["shift"], [4], 2)
        misses = jnp.sqrt(jnp.square(box - boxes) + 1).mean(where=jnp.broadcast_to(overlaps > 0.7, box.shape))
        return misses + jnp.log1p(jnp.exp(score)).mean(where=(overlaps < 0.3) & (score > 0))

    def gpt(self, text: Array, labels: Array, cosines: Array, sines: Array) -> Array:
        cosines, sines = cosines[:, None], sines[:, None]

        def turned(x: Array) -> Array:
            real, imaginary = jnp.split(x, 2, -1)
            return jnp.concatenate([real * cosines - imaginary * sines, real * sines + imaginary * cosines], -1)

        x = self.parameters["letters"][text]
        for i in range(self.sizes["depth"]):
            thirds = jnp.split(self.affine(f"attend{i}", nn.standardize(x)), 3, 2)
            query, key, value = (third.reshape(*text.shape, self.sizes["heads"], -1) for third in thirds)
            read = nn.dot_product_attention(turned(query), turned(key), value, is_causal=True)
            x += self.affine(f"mix{i}", read.reshape(x.shape))
            x += self.gated_layer(i, nn.standardize(x))
        return classification_loss(self.affine("head", nn.standardize(x)).reshape(len(labels), -1), labels)

    def densenet(self, images: Array, labels: Array) -> Array:
        convolved = partial(lax.conv, window_strides=(1, 1), padding="SAME")
        pool = (1, 1, 2, 2)
        maps = [lax.reduce_window(convolved(images, self.parameters["stem"]), -jnp.inf, lax.max, pool, pool, "VALID")]
        for i in range(self.sizes["depth"]):
            gain, shift = (self.parameters[f"{name}{i}"][:, None, None] for name in ("gain", "shift"))
            active = nn.relu(nn.standardize(jnp.concatenate(maps, 1), (0, 2, 3)) * gain + shift)
            maps.append(convolved(active, self.parameters[f"filters{i}"]))
        return classification_loss(self.affine("head", jnp.concatenate(maps, 1).mean((2, 3))), labels)


def make_step(problem: Problem) -> Step:
    def loss_on(parameters: Named, batch: Named) -> Array:
        return getattr(Models(problem.sizes, parameters), problem.model)(**batch)

    def train(state: Named, batch: Named) -> tuple[Named, Array]:
        loss, gradients = jax.value_and_grad(loss_on)(state["parameters"], batch)
        count = state["count"] + 1
        means = jax.tree.map(lambda old, g: BETA1 * old + (1 - BETA1) * g, state["means"], gradients)
        squares = jax.tree.map(lambda old, g: BETA2 * old + (1 - BETA2) * g * g, state["squares"], gradients)

        def moved(parameter: Array, mean: Array, square: Array) -> Array:
            spread = jnp.sqrt(square / (1 - BETA2**count)) + EPSILON
            return parameter - LEARNING_RATE / (1 - BETA1**count) * mean / spread

        parameters = jax.tree.map(moved, state["parameters"], means, squares)
        return {"parameters": parameters, "means": means, "squares": squares, "count": count}, loss

    compiled = jax.jit(train, donate_argnums=0)
    batches = jax.tree.map(jnp.array, problem.batches)
    state = {name: jax.tree.map(jnp.zeros_like, problem.parameters) for name in ("means", "squares")}
    state |= {"parameters": jax.tree.map(jnp.array, problem.parameters), "count": jnp.zeros(())}

    def step(batch: int) -> float:
        nonlocal state
        state, loss = compiled(state, batches[batch])
        return float(loss)

    return step
