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

template <Tensor (*Pattern)(const Tensor&)>
void joins(benchmark::State& state) {
  manual_seed(0);
  const bool with_gradient = state.range(2) != 0;
  const Tensor x = randn({state.range(0), state.range(1)}, requires_grad(with_gradient));
  eval({x});
  race_fused_against_eager(state, [&] {
    if (with_gradient) {
      const Tensor loss = Pattern(x).square().mean();
      eval({loss, autograd::grad({loss}, {x})[0]});
    } else {
      eval({Pattern(x)});
    }
  });
}

template <int64_t Rows, int64_t Columns>
void shape(benchmark::internal::Benchmark* benchmark) {
  benchmark->ArgNames({"rows", "columns", "gradient"})->ArgsProduct({{Rows}, {Columns}, {0, 1}})->UseRealTime();
}

BENCHMARK(joins<gated_halves>)->Apply(shape<2048, 4096>);
BENCHMARK(joins<narrow_pieces>)->Apply(shape<256, 512>);
BENCHMARK(joins<cross_product>)->Apply(shape<100'000, 6>);

}  // namespace
}  // namespace weft::benchmarks
