// A fixture for tests of what fuses.
#pragma once

#include "tests/support/cost.hpp"
#include "tests/support/options_guard.hpp"

namespace weft::support {

using Tensors = std::vector<Tensor>;

inline int64_t bytes(const Tensor& tensor) { return static_cast<int64_t>(tensor.nbytes()); }

// The loss, and its gradient for each of `leaves`.
inline Tensors with_gradients(const Tensor& loss, const Tensors& leaves) {
  Tensors results = autograd::grad({loss}, leaves);
  results.push_back(loss.detach());
  return results;
}

class FusionTest : public FusedTest {
 protected:
  // What fused mode spent on one evaluation of the results, which must match reference mode's.
  static Stats run(const std::function<Tensors()>& program) {
    Tensors results;
    const Stats cost = cost_of([&] {
      results = program();
      eval(results);
    });
    EXPECT_EQ(cost.evaluations, 1);
    const ModeGuard reference(Mode::reference);
    const Tensors expected = program();
    for (size_t i = 0; i < results.size(); ++i) EXPECT_TRUE(are_close(results[i], expected[i])) << "result " << i;
    return cost;
  }

  static Stats run_without(jit::Pass pass, const std::function<Tensors()>& program) {
    jit::Options options = runtime::current_options();
    options.disable(pass);
    const OptionsGuard guard(options);
    return run(program);
  }
};

}  // namespace weft::support
