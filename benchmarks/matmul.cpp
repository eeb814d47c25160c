// float32 matrix products against oneDNN. weft's time includes recording the op, finding its plan and allocating the
// result; oneDNN's is a bare call. For AVX2, set both WEFT_ISA=avx2 and ONEDNN_MAX_CPU_ISA=AVX2.
#include <dnnl.h>

#include "benchmarks/onednn.hpp"

namespace weft::benchmarks {
namespace {

// One operand of a product, stored as it is used ('N') or transposed ('T'), with a copy for each library.
struct Matrix {
  Matrix(int64_t rows, int64_t columns, char form)
      : is_transposed(form == 'T'),
        stored(is_transposed ? randn({columns, rows}) : randn({rows, columns})),
        leading_size(stored.size(1)),
        elements(elements_of(stored)) {}

  Tensor operand() const { return is_transposed ? stored.t() : stored; }

  bool is_transposed;
  Tensor stored;
  int64_t leading_size;
  std::vector<float> elements;
};

void matmul(benchmark::State& state, char a_form, char b_form) {
  manual_seed(0);
  const BothOnThreads threads(state.range(3));
  const int64_t m = state.range(0);
  const int64_t n = state.range(1);
  const int64_t k = state.range(2);
  const Matrix a(m, k, a_form);
  const Matrix b(k, n, b_form);
  b.stored.requires_grad_();  // Otherwise weft would keep it packed between calls, which dnnl_sgemm cannot.
  std::vector<float> c(m * n);

  const auto matmul = [&] { return a.operand().mm(b.operand()); };
  const auto onednn_matmul = [&] {
    return dnnl_sgemm(a_form, b_form, m, n, k, 1, a.elements.data(), a.leading_size, b.elements.data(), b.leading_size,
                      0, c.data(), n);
  };
  if (onednn_matmul() != dnnl_success || !agrees_with(matmul().detach(), c))
    return state.SkipWithError("weft and oneDNN disagree");
  race_onednn(state, 2 * static_cast<double>(m * n * k), [&] { eval({matmul()}); }, onednn_matmul);
}

void sizes(benchmark::internal::Benchmark* benchmark) {
  benchmark->ArgNames({"M", "N", "K", "threads"})->UseRealTime();
  const std::vector<std::array<int64_t, 3>> products{{8, 256, 128},    {257, 129, 65},    {128, 256, 784},
                                                     {1024, 384, 128}, {999, 1001, 1003}, {2048, 2048, 2048}};
  for (const int64_t threads : {1, 2}) {
    for (const auto& [m, n, k] : products) benchmark->Args({m, n, k, threads});
  }
}

BENCHMARK_CAPTURE(matmul, NN, 'N', 'N')->Apply(sizes);
BENCHMARK_CAPTURE(matmul, NT, 'N', 'T')->Apply(sizes);
BENCHMARK_CAPTURE(matmul, TN, 'T', 'N')->Apply(sizes);
BENCHMARK_CAPTURE(matmul, TT, 'T', 'T')->Apply(sizes);

}  // namespace
}  // namespace weft::benchmarks
