// Patterns of split, cat and stack, fused against eager: forward alone, and with the gradient.
#include <vector>
#include <weft/weft.hpp>

#include "benchmarks/race.hpp"

namespace weft::benchmarks {
namespace {

// Two gated halves, joined again. Unless it is fused, memory traffic bounds it.
Tensor gated_halves(const Tensor& x) {
  const std::vector<Tensor> part = x.chunk(4, 1);
  return cat({part[0] * part[1].sigmoid() + part[2], (part[2] - part[3]).relu() * part[0]}, 1);
}

// The same few ops on many pieces, each eight wide. Unless it is fused, the cost of each call bounds it.
Tensor narrow_pieces(const Tensor& x) {
  std::vector<Tensor> pieces = x.split(8, 1);
  for (Tensor& piece : pieces) piece = (piece - piece.mean(1, /*keepdim=*/true)).tanh();
  return stack(pieces, 1);
}

// The cross product of two vectors, stored side by side: pieces one element wide, in the innermost dim.
Tensor cross_product(const Tensor& x) {
  const std::vector<Tensor> v = x.unbind(1);
  return stack({v[1] * v[5] - v[2] * v[4], v[2] * v[3] - v[0] * v[5], v[0] * v[4] - v[1] * v[3]}, 1);
}

// A rotary position embedding, on heads 64 wide: each half of a head is turned into the other.
Tensor rotary_halves(const Tensor& x) {
  const std::vector<Tensor> half = x.view({x.size(0), -1, 64}).chunk(2, -1);
  const Tensor cosine = linspace(1, 0.6, 32);
  const Tensor sine = linspace(0, 0.8, 32);
  return cat({half[0] * cosine - half[1] * sine, half[1] * cosine + half[0] * sine}, -1);
}

// Each layer reads all that came before it, so the cat grows. Unless it is fused, it is copied for every layer.
Tensor growing_cat(const Tensor& x) {
  std::vector<Tensor> features{x};
  for (int layer = 0; layer < 4; ++layer) features.push_back((x * cat(features, 1).mean(1, /*keepdim=*/true)).tanh());
  return cat(features, 1);
}

void joins(benchmark::State& state, Tensor (*pattern)(const Tensor&), const char* name) {
  manual_seed(0);
  const bool with_gradient = state.range(2) != 0;
  const Tensor x = randn({state.range(0), state.range(1)}, requires_grad(with_gradient));
  eval({x});
  state.SetLabel(str(with_gradient ? "Split, cat and stack, with the gradient: " : "Split, cat and stack: ", name));
  race_fused_against_eager(state, [&] {
    if (with_gradient) {
      const Tensor loss = pattern(x).square().mean();
      eval({loss, autograd::grad({loss}, {x})[0]});
    } else {
      eval({pattern(x)});
    }
  });
}

template <int64_t Rows, int64_t Columns>
void shape(benchmark::internal::Benchmark* benchmark) {
  benchmark->ArgNames({"rows", "columns", "gradient"})->ArgsProduct({{Rows}, {Columns}, {0, 1}})->UseRealTime();
}

BENCHMARK_CAPTURE(joins, gated_halves, gated_halves, "gated halves of 2048 x 4096")->Apply(shape<2048, 4096>);
BENCHMARK_CAPTURE(joins, rotary_halves, rotary_halves, "rotary embedding, 1024 x 512")->Apply(shape<1024, 512>);
BENCHMARK_CAPTURE(joins, growing_cat, growing_cat, "a cat that grows 4 times")->Apply(shape<2048, 128>);
BENCHMARK_CAPTURE(joins, narrow_pieces, narrow_pieces, "64 pieces, each 8 wide")->Apply(shape<256, 512>);
BENCHMARK_CAPTURE(joins, cross_product, cross_product, "100,000 cross products")->Apply(shape<100'000, 6>);

}  // namespace
}  // namespace weft::benchmarks
