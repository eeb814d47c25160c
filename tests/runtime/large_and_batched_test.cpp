// Routes that only certain sizes take: streamed reads, column sums of narrow records, and small matmuls.
#include "tests/support/fusion.hpp"

namespace weft {
namespace {

using support::data;
using support::leaf;
using support::Tensors;
using support::with_gradients;

using SizedRoutes = support::FusionTest;

TEST_F(SizedRoutes, StreamedReadsRunToTheLastElement) {
  const Tensor x = data({1031, 1030});
  const Stats cost = run([&] {
    const Tensors halves = x.chunk(2, 1);
    return Tensors{halves[0] * halves[1], x.view({-1, 2}).select(1, 1) + x.view({-1, 2}).select(1, 0)};
  });
  EXPECT_EQ(cost.kernels_launched, 1);
}

TEST_F(SizedRoutes, ColumnSumsOfRecordsKeepTheirFieldsInOrder) {
  for (const int64_t fields : {2, 3, 4}) {
    const Tensor x = data({64, 333, fields});
    const Tensor scale = leaf({333, fields});
    const Tensor weight = data({64, 333, 1});
    const Stats cost = run([&] { return with_gradients(((x * scale).tanh() * weight).sum(), {scale}); });
    EXPECT_LE(cost.kernels_launched, 2) << fields;
  }
}

TEST_F(SizedRoutes, SmallWeightsGradientsAreSummedInTheKernelOfTheirRows) {
  const auto cost_with = [](int64_t rows) {
    const Tensor x = data({rows, 7});
    const Tensor first = leaf({7, 20});
    const Tensor second = leaf({3, 20});
    return run([&] {
      const Tensor y = linear(x.mm(first).tanh(), second);
      return autograd::grad({y.square().sum()}, {first, second});
    });
  };
  // One kernel packs the weights. A prime number of rows makes no groups, so the gradients take a third.
  for (const int64_t rows : {128, 1000, 4096}) EXPECT_EQ(cost_with(rows).kernels_launched, 2) << rows;
  EXPECT_EQ(cost_with(1009).kernels_launched, 3);
}

TEST_F(SizedRoutes, AMatmulOfStoredMatricesIsNotCutIntoGroups) {
  const Tensor a = data({128, 8});
  const Tensor b = data({128, 256});
  const Stats cost = run([&] { return Tensors{a.t().mm(b)}; });
  EXPECT_EQ(cost.kernels_launched, 1);
  EXPECT_EQ(cost.loops_run, 1);
}

TEST_F(SizedRoutes, BatchesOfSmallMatmulsInEveryForm) {
  for (const int64_t rows : {2, 13, 31}) {
    for (const int64_t columns : {5, 16, 21}) {
      const Tensor a = leaf({3, 7, rows, 9});
      const Tensor b = leaf({3, 7, 9, columns});
      const Tensor transposed = leaf({3, 7, columns, 9});
      const Tensor shared = leaf({3, 1, 9, columns});
      run([&] {
        const Tensor sum = a.matmul(b) * a.matmul(transposed.transpose(2, 3)) + a.matmul(shared).sin();
        // Squares cannot cancel, so the loss is as accurate as its terms.
        return with_gradients(sum.square().sum(), {a, b, transposed, shared});
      });
    }
  }
}

}  // namespace
}  // namespace weft
