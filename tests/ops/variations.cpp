#include "tests/ops/variations.hpp"

#include <numeric>

#include "tests/support/random.hpp"

namespace weft::op_table {
namespace {

// Near where a square, a cube, an exponential or a sum with 1 leaves the range or the digits of float32.
constexpr std::array kMagnitudes{2e-38,  1e-30, 3e-23, 1e-19, 1e-15, 1e-10, 3e-8, 1e-5,   1e-3, 0.1,  0.9,  0.9999,
                                 1.0001, 1.57,  4.5,   9.0,   14.0,  18.0,  25.0, 44.5,   60.0, 87.0, 88.5, 89.25,
                                 95.0,   110.0, 1e3,   1e5,   2e7,   1e10,  1e13, 1.5e19, 3e19, 1e25, 1e30, 3e38};
constexpr std::array kKinks{0.0, -0.0, 0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 3.0, -3.0, 6.0};
constexpr std::array kSpecials{0.0, 1.0, -1.0, 2.5, kInf, -kInf, kNan};

template <class List>
double chosen(const List& list, size_t position) {
  return support::Random(position).one_of(list);
}

// The first input runs through the list in order, so that a pointwise op meets every magnitude, with either sign.
double any_magnitude(size_t input, size_t position) {
  if (input > 0) return chosen(kMagnitudes, position) * chosen(std::array{1, -1}, ~position);
  return kMagnitudes[position / 2 % kMagnitudes.size()] * (position % 2 == 0 ? 1 : -1);
}

Sizes order_of(Layout layout, int64_t rank) {
  Sizes order(rank);
  std::iota(order.begin(), order.end(), 0);
  if (layout == Layout::reversed || layout == Layout::gapped) std::ranges::reverse(order);
  if (layout == Layout::channels_last && rank > 2) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  if (layout == Layout::heads_inside && rank > 2) std::swap(order[1], order[2]);
  return order;
}

}  // namespace

Tensor laid_out(const Tensor& input, Layout layout) {
  const Sizes order = order_of(layout, input.dim());
  Sizes inverse(order.size());
  for (int64_t dim = 0; dim < input.dim(); ++dim) inverse[order[dim]] = dim;
  const Tensor permuted = input.detach().permute(order);
  if (layout != Layout::gapped) return support::to_tensor(support::read(permuted)).permute(inverse).detach();
  return support::to_tensor(support::read(stack({ones_like(permuted), permuted}, -1)))
      .select(-1, 1)
      .permute(inverse)
      .detach();
}

#define ELEMENT(...)                                                                                   \
  []([[maybe_unused]] double x, [[maybe_unused]] size_t input, [[maybe_unused]] size_t at) -> double { \
    return __VA_ARGS__;                                                                                \
  }

const std::vector<Extreme>& extremes() {
  static const std::vector<Extreme> all{
      {"every magnitude", ELEMENT(any_magnitude(input, at))},
      {"every magnitude in the first input", ELEMENT(input == 0 ? any_magnitude(input, at) : x)},
      {"times 1e-30", ELEMENT(x * 1e-30)},
      {"times 1e-20", ELEMENT(x * 1e-20)},
      {"times 1e-10", ELEMENT(x * 1e-10)},
      {"times 1e-4", ELEMENT(x * 1e-4)},
      {"times 12", ELEMENT(x * 12)},
      {"times 50", ELEMENT(x * 50)},
      {"times 1e4", ELEMENT(x * 1e4)},
      {"times 1e10", ELEMENT(x * 1e10)},
      {"times 1e20", ELEMENT(x * 1e20)},
      {"the first input times 1e-25", ELEMENT(input == 0 ? x * 1e-25 : x)},
      {"the first input times 1e25", ELEMENT(input == 0 ? x * 1e25 : x)},
      {"the first input plus 1e4", ELEMENT(input == 0 ? x + 1e4 : x)},
      {"one NaN", ELEMENT(at == 1 ? kNan : x)},
      {"one infinity", ELEMENT(at == 1 ? kInf : x)},
      {"one minus infinity", ELEMENT(at == 1 ? -kInf : x)},
      {"the first input constant", ELEMENT(input == 0 ? 12345.678 : x), true},
      {"the first input zero", ELEMENT(input == 0 ? 0 : x), true},
      {"the first input minus infinity", ELEMENT(input == 0 ? -kInf : x), true},
      {"kinks and ties", ELEMENT(chosen(kKinks, at)), true},
      {"NaN and infinities", ELEMENT(chosen(kSpecials, at)), true},
  };
  return all;
}

#undef ELEMENT

}  // namespace weft::op_table
