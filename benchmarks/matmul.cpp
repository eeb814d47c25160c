// float32 matrix products on one thread, against oneDNN. weft's time includes recording the op, finding its plan and
// allocating the result; oneDNN's is a bare call.
#include <dnnl.h>

#include <span>
#include <vector>
#include <weft/weft.hpp>

#include "benchmarks/race.hpp"

// Declared here because <omp.h> is private to each compiler, and clang-tidy has none.
extern "C" void omp_set_num_threads(int threads);

namespace weft::benchmarks {
namespace {

// One operand of a product, stored as it is used ('N') or transposed ('T'), with a copy for each library.
struct Matrix {
  Matrix(int64_t rows, int64_t columns, char form)
      : is_transposed(form == 'T'),
        stored(is_transposed ? randn({columns, rows}) : randn({rows, columns})),
        leading_size(stored.size(1)),
        elements(rows * columns) {
    eval({stored});
    stored.copy_to(std::as_writable_bytes(std::span(elements)));
  }

  Tensor operand() const { return is_transposed ? stored.t() : stored; }

  bool is_transposed;
  Tensor stored;
  int64_t leading_size;
  std::vector<float> elements;
};

void race_onednn(benchmark::State& state, char a_form, char b_form) {
  const int64_t m = state.range(0);
  const int64_t n = state.range(1);
  const int64_t k = state.range(2);
  const Matrix a(m, k, a_form);
  const Matrix b(k, n, b_form);
  std::vector<float> c(m * n);

  const auto product = [&] { return a.operand().mm(b.operand()); };
  const auto onednn_product = [&] {
    return dnnl_sgemm(a_form, b_form, m, n, k, 1, a.elements.data(), a.leading_size, b.elements.data(), b.leading_size,
                      0, c.data(), n);
  };
  if (onednn_product() != dnnl_success ||
      !product().allclose(from_bytes(std::as_bytes(std::span(c)), {m, n}), /*rtol=*/1e-4, /*atol=*/1e-3)) {
    state.SkipWithError("weft and oneDNN disagree");
    return;
  }

  const RaceTimes times = race(state, [&] { eval({product()}); }, onednn_product);
  const double gigaflops = 2e-9 * static_cast<double>(m * n * k);
  state.counters["weft_gflops"] = gigaflops / times.subject;
  state.counters["onednn_gflops"] = gigaflops / times.rival;
  state.counters["speedup"] = times.rival / times.subject;
}

void matmul(benchmark::State& state, char a_form, char b_form) {
  manual_seed(0);
  const int threads = get_num_threads();
  set_num_threads(1);
  omp_set_num_threads(1);
  race_onednn(state, a_form, b_form);
  set_num_threads(threads);
}

void sizes(benchmark::internal::Benchmark* benchmark) {
  benchmark->ArgNames({"M", "N", "K"})->UseRealTime();
  benchmark->Args({128, 256, 784})->Args({1024, 384, 128})->Args({1024, 1024, 1024});
  benchmark->Args({257, 129, 65})->Args({128, 10, 256})->Args({32, 32, 32})->Args({1, 512, 512});
}

BENCHMARK_CAPTURE(matmul, NN, 'N', 'N')->Apply(sizes);
BENCHMARK_CAPTURE(matmul, NT, 'N', 'T')->Apply(sizes);
BENCHMARK_CAPTURE(matmul, TN, 'T', 'N')->Apply(sizes);

}  // namespace
}  // namespace weft::benchmarks
