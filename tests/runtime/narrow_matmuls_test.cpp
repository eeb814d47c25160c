// Matmuls that read bfloat16, float16 and int8 operands where they lie.
#include "tests/support/fusion.hpp"
#include "tests/support/guard_page_allocator.hpp"
#include "tests/support/random.hpp"
#include "weft/weft.hpp"

namespace weft {
namespace {

using support::are_close;
using support::bytes;
using support::data;
using support::in_memory;
using support::Tensors;

class NarrowMatmuls : public support::FusionTest {};

// Row-major, column-major, or with gaps both ways.
Tensor random_matrix(support::Random& random, int64_t rows, int64_t columns, ScalarType dtype) {
  const auto values = [&](IntArrayRef shape) { return in_memory((randn(shape) * 20).clamp(-127, 127).to(dtype)); };
  switch (random.below(5)) {
    case 0: return values({rows + 1, 2 * columns}).slice(0, 1).slice(1, 0, nullopt, 2);
    case 1:
    case 2: return values({columns, rows}).t();
    default: return values({rows, columns});
  }
}

TEST_F(NarrowMatmuls, MatchFloat64InEveryLayoutAndDtype) {
  support::Random random(5);
  for (int trial = 0; trial < 400; ++trial) {
    const int64_t m = random.one_of({1, 1, 2, 3, 5, 8, 14, 16, 17, 70, 1100});
    const int64_t n = random.one_of({1, 7, 33, 130, m < 100 ? 1100 : 20});
    const int64_t k = random.one_of({1, 9, 31, 100, 531, m * n < 5000 ? 4200 : 64});
    const bool is_paired = trial % 3 == 0;
    const auto dtype = [&] { return is_paired ? kBFloat16 : random.one_of({kFloat32, kBFloat16, kFloat16, kInt8}); };
    const Tensor a = random_matrix(random, m, k, dtype());
    const Tensor b = random_matrix(random, k, n, dtype());
    SCOPED_TRACE(str(trial, ": ", a.dtype(), a.sizes(), a.strides(), " by ", b.dtype(), b.sizes(), b.strides()));
    const Tensor expected = in_memory(a.to(kFloat64).mm(b.to(kFloat64)).to(kFloat32));

    jit::Options options = runtime::current_options();
    options.isa = std::min(options.isa, random.one_of({kernels::Isa::portable, kernels::Isa::avx2, kernels::Isa::avx512,
                                                       kernels::Isa::avx512}));
    options.threads = random.one_of<int16_t>({1, 3});
    options.saves_any_memory = random.chance(0.7);
    options.has_bfloat16_dot = is_paired && random.chance(0.7);
    if (random.chance(0.7)) options.disable(jit::Pass::memory);
    const support::OptionsGuard guard(options);
    const support::GuardPageAllocator pages(trial % 2 == 0 ? support::GuardedEnd::start : support::GuardedEnd::end);
    // A lone sum may cancel, so the tolerance follows the size of the terms.
    const double tolerance = 1e-6 * 400 * static_cast<double>(k + 20);
    EXPECT_LE((a.to(kFloat32).mm(b.to(kFloat32)) - expected).abs().max().item<double>(), tolerance);
  }
}

TEST_F(NarrowMatmuls, ALinearLayerMakesNoWideCopyOfItsWeight) {
  for (const ScalarType dtype : {kBFloat16, kFloat16}) {
    const Tensor w = in_memory((randn({1500, 1024}) / 32).to(dtype));
    for (const int64_t rows : {1, 4, 40}) {
      const Tensor x = in_memory(randn({rows, 1024}).to(dtype)).requires_grad_();
      Tensors results;
      const Stats cost =
          support::cost_of([&] { eval(results = support::with_gradients(linear(x, w).tanh().sum(), {x})); });
      EXPECT_LT(cost.peak_bytes, bytes(w) / 2);
      const Tensor wide = x.to(kFloat32);
      EXPECT_TRUE(are_close(results[0].to(kFloat32),
                            autograd::grad({linear(wide, w.to(kFloat32)).tanh().sum()}, {wide})[0], 2e-2));
    }
  }
}

TEST_F(NarrowMatmuls, AQuantizedWeightIsNeverDequantized) {
  const Tensor q = in_memory(randint(-127, 128, {1500, 1024}, kInt8));
  for (const Tensor& scales : {data({1500, 1}), data({1024}), data({})}) {
    for (const int64_t rows : {1, 40}) {
      const Tensor x = support::leaf({rows, 1024});
      const Stats cost =
          run([&] { return support::with_gradients(linear(x, q * (scales / 999)).square().sum(), {x}); });
      EXPECT_LT(cost.peak_bytes, bytes(q));
    }
  }
  const Tensor scales = support::leaf({1500, 1});
  const Tensor vector = data({1024});
  run([&] { return support::with_gradients((q * scales).mv(vector).square().sum(), {scales}); });
}

TEST_F(NarrowMatmuls, ACastOfADequantizedWeightKeepsItsRounding) {
  const Tensor q = in_memory(full({1500, 1024}, 100, kInt8));
  const Tensor x = in_memory(ones({1, 1024}));
  const Tensor scales = in_memory(full({1500, 1}, 0.01003));
  EXPECT_EQ(linear(x, (q * scales).to(kBFloat16).to(kFloat32)).max().item<float>(), 1024);
  EXPECT_EQ(linear(x, (q * (scales * 1e5)).to(kFloat16).to(kFloat32)).min().item<float>(), INFINITY);
}

TEST_F(NarrowMatmuls, ALayerInBFloat16ReadsItsQuantizedWeightInPlace) {
  const Tensor q = in_memory(randint(-127, 128, {1500, 1024}, kInt8));
  const Tensor x = in_memory(rand({1, 1024}).to(kBFloat16));
  const Tensor scales = in_memory((rand({1500, 1}) / 999).to(kBFloat16));
  const Tensor exact = in_memory(linear(x.to(kFloat64), q * scales.to(kFloat64)));
  const Profiler profiler;
  const Tensor result = in_memory(linear(x, q * scales));
  EXPECT_LT(profiler.profile().all_kernels.bytes_read, 2 * bytes(q));
  EXPECT_TRUE(allclose(result.to(kFloat64), exact, 1.0 / 128, 1e-5));
}

TEST_F(NarrowMatmuls, NanAndInfinityStayInTheirOwnRowsAndColumns) {
  const Tensor w = in_memory(randn({70, 101}).to(kBFloat16));
  const Tensor x = in_memory(randn({3, 101}).to(kBFloat16));
  w[5][95] = INFINITY;
  w[6][0] = NAN;
  x[1][94] = -INFINITY;
  run([&] { return Tensors{linear(x.to(kFloat32), w.to(kFloat32))}; });
}

}  // namespace
}  // namespace weft
