// What the tests of the CUDA back end share.
#pragma once

#include <gmock/gmock.h>

#include <cstdlib>

#include "tests/support/fusion.hpp"
#include "tests/support/setting.hpp"
#include "weft/weft.hpp"

namespace weft::cuda_test {

using support::are_close;
using support::cost_of;
using support::error_of;
using support::Tensors;
using support::with_gradients;

inline bool is_mock() { return cuda::device_name().starts_with("mock"); }

// A real device chooses its own order, so there this only runs `work` twice.
inline void in_both_thread_orders(const std::function<void()>& work) {
  for (const char* const order : {"forward", "backward"}) {
    SCOPED_TRACE(order);
    synchronize();
    setenv("MOCK_CUDA_ORDER", order, 1);
    work();
  }
}

using support::setting;

// In [-1, 1), on the default device, and already in memory. It has the same bits on every device.
inline Tensor input(IntArrayRef shape, ScalarType dtype = kFloat32) {
  Tensor tensor = (rand(shape, kFloat64) * 2 - 1).to(dtype);
  eval({tensor});
  return tensor;
}

inline Tensor leaf(IntArrayRef shape) { return input(shape).requires_grad_(); }

inline std::function<Tensors()> inputs(const std::vector<support::Sizes>& shapes, ScalarType dtype = kFloat32) {
  return [=] {
    Tensors tensors;
    for (const support::Sizes& shape : shapes) tensors.push_back(input(shape, dtype).requires_grad_());
    return tensors;
  };
}

// Changes some of the process's options for a scope.
class OptionsChange : support::OptionsGuard {
 public:
  explicit OptionsChange(const std::function<void(jit::Options&)>& change) : OptionsGuard(changed(change)) {}

 private:
  static jit::Options changed(const std::function<void(jit::Options&)>& change) {
    jit::Options options = runtime::options_of_process();
    change(options);
    return options;
  }
};

// For results that are compared with the CPU's, to float32's precision.
inline void forbid_tf32(jit::Options& options) { options.convolves_in_tf32 = false; }
// Small loops then get the vectors, the constant sizes and the recomputation of large ones, and small matmuls their
// padding.
inline void treat_all_as_large(jit::Options& options) { options.saves_any_memory = true; }

// Factories make their tensors on the GPU.
class OnGpu : public support::FusedTest {
 protected:
  // What the GPU spent on `program`, once `make_inputs` has run. Its results must match the CPU's reference mode.
  static Stats run(const std::function<Tensors()>& make_inputs, const std::function<Tensors(const Tensors&)>& program,
                   double tolerance = 1e-5) {
    const auto seeded_inputs = [&] {
      manual_seed(1);
      return make_inputs();
    };
    Tensors expected;
    {
      const DefaultDeviceGuard host(kCPU);
      const ModeGuard reference(Mode::reference);
      expected = program(seeded_inputs());
    }
    Stats cost;
    in_both_thread_orders([&] {
      const Tensors inputs = seeded_inputs();
      Tensors results;
      cost = cost_of([&] { eval(results = program(inputs)); });
      ASSERT_EQ(results.size(), expected.size());
      for (size_t i = 0; i < results.size(); ++i) {
        EXPECT_TRUE(results[i].is_cuda()) << "result " << i;
        EXPECT_TRUE(are_close(results[i], expected[i], isIntegralType(expected[i].dtype(), true) ? 0 : tolerance))
            << "result " << i;
      }
    });
    return cost;
  }

 private:
  DefaultDeviceGuard device_{kCUDA};
  OptionsChange exact_{forbid_tf32};
};

}  // namespace weft::cuda_test
