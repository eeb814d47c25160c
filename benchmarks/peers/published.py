"""The models of published.cpp, in PyTorch."""

from collections.abc import Iterator

import torch
from problem import Named, Problem
from torch import Tensor
from torch.nn import functional

HEAD = 64


class Layers:
    """Layers that take their parameters in turn from one list."""

    def __init__(self, parameters: Named) -> None:
        self.remaining: Iterator[Tensor] = iter(parameters.values())

    def take(self) -> Tensor:
        return next(self.remaining)

    def project(self, x: Tensor) -> Tensor:
        return functional.linear(x, self.take())

    def affine(self, x: Tensor) -> Tensor:
        return functional.linear(x, self.take(), self.take())

    def convolve(self, x: Tensor, stride: int = 1) -> Tensor:
        filters = self.take()
        return functional.conv2d(x, filters, None, stride, filters.size(2) // 2, 1, x.size(1) // filters.size(1))

    def layer_norm(self, x: Tensor) -> Tensor:
        return functional.layer_norm(x, x.shape[-1:], self.take(), self.take())

    def rms_norm(self, x: Tensor) -> Tensor:
        return x * (x.square().mean(-1, True) + 1e-5).rsqrt() * self.take()

    def batch_norm(self, x: Tensor) -> Tensor:
        return functional.batch_norm(x, None, None, self.take(), self.take(), training=True)

    def group_norm(self, x: Tensor) -> Tensor:
        return functional.group_norm(x, 32, self.take(), self.take())


def as_heads(x: Tensor) -> Tensor:
    return x.unflatten(2, (-1, HEAD)).transpose(1, 2)


def as_tokens(heads: Tensor) -> Tensor:
    return heads.transpose(1, 2).flatten(2)


def self_attention(layers: Layers, x: Tensor, is_causal: bool) -> Tensor:
    query, key, value = (as_heads(third) for third in layers.affine(x).chunk(3, 2))
    return layers.affine(as_tokens(functional.scaled_dot_product_attention(query, key, value, is_causal=is_causal)))


class PublishedModels:
    """Each model is a method that takes one batch's tensors by name."""

    def __init__(self, problem: Problem) -> None:
        self.sizes = problem.sizes
        self.parameters: Named = {
            name: torch.tensor(x, device=problem.device, requires_grad=True) for name, x in problem.parameters.items()
        }
        vectors = self.sizes.get("tables", 0) + 1
        self.pairs = torch.ones(vectors, vectors, device=problem.device).tril(-1).flatten().nonzero().flatten()

    def gpt2(self, text: Tensor, labels: Tensor) -> Tensor:
        layers = Layers(self.parameters)
        words = layers.take()
        x = functional.embedding(text, words) + layers.take()[: text.size(1)]
        for _ in range(self.sizes["depth"]):
            x = x + self_attention(layers, layers.layer_norm(x), True)
            x = x + layers.affine(functional.gelu(layers.affine(layers.layer_norm(x)), approximate="tanh"))
        return functional.cross_entropy(functional.linear(layers.layer_norm(x), words).flatten(0, 1), labels)

    def llama_states(self, layers: Layers, text: Tensor, past: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        seen = past[0].size(2) if past else 0
        places, channels = (torch.arange(count, device=text.device) for count in (text.size(1), HEAD // 2))
        angles = torch.outer(places.float() + seen, (channels * -0.36).exp())
        cosines, sines = angles.cos(), angles.sin()

        def turned(heads: Tensor) -> Tensor:
            first, second = heads.chunk(2, -1)
            return torch.cat([first * cosines - second * sines, second * cosines + first * sines], -1)

        x = functional.embedding(text, layers.take())
        cache: list[Tensor] = []
        for _ in range(self.sizes["depth"]):
            normed = layers.rms_norm(x)
            query, key, value = (as_heads(layers.project(normed)) for _ in range(3))
            for new in (turned(key), value):
                cache.append(torch.cat([past[len(cache)], new], 2) if past else new)
            read = functional.scaled_dot_product_attention(
                turned(query), cache[-2], cache[-1], is_causal=not past, enable_gqa=True
            )
            x = x + layers.project(as_tokens(read))
            hidden = layers.rms_norm(x)
            x = x + layers.project(functional.silu(layers.project(hidden)) * layers.project(hidden))
        return layers.rms_norm(x), cache

    def llama(self, text: Tensor, labels: Tensor) -> Tensor:
        layers = Layers(self.parameters)
        return functional.cross_entropy(layers.project(self.llama_states(layers, text, [])[0]).flatten(0, 1), labels)

    def next_logits(self, text: Tensor, past: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        layers = Layers(self.parameters)
        states, cache = self.llama_states(layers, text, past)
        return layers.project(states[:, -1]), cache

    def decode(self, text: Tensor) -> Tensor:
        cache: list[Tensor] = []
        with torch.no_grad():
            for _ in range(self.sizes["tokens"]):
                logits, cache = self.next_logits(text, cache)
                text = logits.argmax(1, True)
                text.item()
        return logits.max()

    def resnet(self, images: Tensor, labels: Tensor) -> Tensor:
        layers = Layers(self.parameters)
        x = functional.max_pool2d(layers.batch_norm(layers.convolve(images, 2)).relu_(), 3, 2, 1)
        for stride in (1, 1, 2, 1, 2, 1, 2, 1):
            residual = layers.batch_norm(layers.convolve(layers.batch_norm(layers.convolve(x, stride)).relu_()))
            x = (residual + (x if stride == 1 else layers.batch_norm(layers.convolve(x, stride)))).relu_()
        return functional.cross_entropy(layers.affine(x.mean((2, 3))), labels)

    def mobilenet(self, images: Tensor, labels: Tensor) -> Tensor:
        layers = Layers(self.parameters)

        def clipped(x: Tensor) -> Tensor:
            return functional.hardtanh(layers.batch_norm(x), 0, 6)

        x = clipped(layers.convolve(images, 2))
        for block in range(17):
            wide = x if block == 0 else clipped(layers.convolve(x))
            filtered = clipped(layers.convolve(wide, 2 if block in (1, 3, 6, 13) else 1))
            narrow = layers.batch_norm(layers.convolve(filtered))
            x = x + narrow if narrow.size(1) == x.size(1) else narrow
        return functional.cross_entropy(layers.affine(clipped(layers.convolve(x)).mean((2, 3))), labels)

    def unet(self, images: Tensor, noise: Tensor, times: Tensor) -> Tensor:
        layers = Layers(self.parameters)
        time = functional.silu(layers.affine(functional.silu(layers.affine(times))))

        def refined(x: Tensor) -> Tensor:
            return layers.convolve(functional.silu(layers.group_norm(x)))

        def block(x: Tensor) -> Tensor:
            second = refined(refined(x) + layers.affine(time)[:, :, None, None])
            return second + (x if second.size(1) == x.size(1) else layers.convolve(x))

        x = layers.convolve(images + noise)
        skips = []
        for level in range(3):
            skips.append(block(x))
            x = layers.convolve(skips[-1], 2) if level < 2 else skips[-1]
        x = block(x)
        attended = self_attention(layers, layers.group_norm(x).flatten(2).transpose(1, 2), False)
        x = block(x + attended.transpose(1, 2).reshape(x.shape))
        while skips:
            x = block(torch.cat([x, skips.pop()], 1))
            if skips:
                x = layers.convolve(functional.interpolate(x, scale_factor=2))
        return functional.mse_loss(refined(x), noise)

    def dlrm(self, counts: Tensor, ids: Tensor, clicks: Tensor) -> Tensor:
        layers = Layers(self.parameters)
        for _ in range(3):
            counts = layers.affine(counts).relu()
        vectors = torch.stack([counts, *(functional.embedding(each, layers.take()) for each in ids.unbind(0))], 1)
        x = torch.cat([counts, vectors.bmm(vectors.transpose(1, 2)).flatten(1).index_select(1, self.pairs)], 1)
        for _ in range(2):
            x = layers.affine(x).relu()
        return functional.binary_cross_entropy_with_logits(layers.affine(x), clicks)

    def gnn(self, features: Tensor, senders: Tensor, receivers: Tensor, labels: Tensor) -> Tensor:
        layers = Layers(self.parameters)

        def gathered(values: Tensor) -> Tensor:
            return values.new_zeros(features.size(0), *values.shape[1:]).index_add_(0, receivers, values)

        x = features
        for _ in range(3):
            heads = layers.project(x).view(-1, 4, 16)
            sent = (heads * layers.take()).sum(2).index_select(0, senders)
            received = (heads * layers.take()).sum(2).index_select(0, receivers)
            strengths = functional.leaky_relu(sent + received, 0.2).exp()
            shares = strengths / gathered(strengths).index_select(0, receivers)
            x = x + functional.elu(gathered(heads.index_select(0, senders) * shares.unsqueeze(2)).flatten(1))
        return functional.cross_entropy(layers.affine(x), labels)
