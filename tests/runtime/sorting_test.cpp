// A sort of which only the first elements are read.
#include <gmock/gmock.h>

#include "tests/support/cost.hpp"

namespace weft {
namespace {

using support::elements;

class PartialSort : public support::FusedTest {};

// With many ties, which must be broken as a whole sort breaks them.
Tensor keys(IntArrayRef shape) {
  Tensor rounded = (randn(shape) * 20).floor();
  eval({rounded});
  return rounded;
}

TEST_F(PartialSort, TopkGivesTheFirstPlacesOfTheWholeOrder) {
  for (const int64_t length : {8, 70, 3000}) {
    for (const int64_t dim : {0, 1}) {
      const Tensor x = keys({5, length}).transpose(1, dim);
      const Tensor order = x.argsort(dim, true);
      eval({order});
      for (const int64_t k : {0, 1, 2, 8}) {
        const auto [values, indices] = x.topk(k, dim);
        EXPECT_EQ(elements(indices), elements(order.narrow(dim, 0, k))) << k << " of " << length;
        EXPECT_EQ(elements(values), elements(x.gather(dim, order.narrow(dim, 0, k))));
      }
    }
  }
}

TEST_F(PartialSort, EveryPlaceThatIsReadIsSet) {
  const Tensor x = keys({4, 500});
  const Tensor order = x.argsort(1);
  eval({order});
  const auto expect_same = [&](const std::function<Tensor(const Tensor&)>& read) {
    const Tensor actual = read(x.argsort(1));
    EXPECT_EQ(elements(actual), elements(read(order)));
  };
  expect_same([](const Tensor& all) { return all.narrow(1, 0, 2) + all.narrow(1, 7, 2); });
  expect_same([](const Tensor& all) { return all.narrow(1, 0, 1) + all; });
  expect_same([](const Tensor& all) { return all.narrow(0, 0, 2) + 1; });
  expect_same([](const Tensor& all) { return all.slice(1, 0, 12, 4) + 1; });
  for (const int64_t start : {0, 3, 9, 400, 1})
    expect_same([&](const Tensor& all) { return all.narrow(1, start, 2) + 1; });
}

}  // namespace
}  // namespace weft
