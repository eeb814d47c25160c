// A fixture for tests of how much memory a plan takes.
#pragma once

#include <functional>

#include "tests/support/fusion.hpp"
#include "weft/weft.hpp"

namespace weft::support {

class MemoryTest : public FusionTest {
 public:
  ~MemoryTest() override { set_memory_budget(0); }

 protected:
  static Stats evaluated(Tensors& results, const std::function<Tensors()>& program) {
    return cost_of([&] {
      results = program();
      eval(results);
    });
  }

  // The peak of the program, whose results must be those that it gives with the pass off.
  static int64_t peak_with_pass(const std::function<Tensors()>& program) {
    Tensors results;
    Tensors expected;
    const int64_t peak = evaluated(results, program).peak_bytes;
    jit::Options options = runtime::current_options();
    options.disable(jit::Pass::memory);
    const OptionsGuard guard(options);
    EXPECT_GT(evaluated(expected, program).peak_bytes, peak);
    expect_close(results, expected);
    return peak;
  }

  static void expect_close(const Tensors& results, const Tensors& expected) {
    for (size_t i = 0; i < results.size(); ++i) {
      const auto error = (results[i] - expected[i]).norm().item<double>();
      EXPECT_LE(error, (1e-4 * expected[i].norm().item<double>()) + 1e-4) << "result " << i;
    }
  }
};

}  // namespace weft::support
