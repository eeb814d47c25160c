#include "ops/math/host_functions.hpp"

#include <algorithm>

#include "kernels/threads.hpp"
#include "ops/composite.hpp"
#include "weft/execution.hpp"

namespace weft::runtime {
namespace {

template <class T>
Tensor map_elements(const HostFunction<T>& function, TensorList operands) {
  const auto run = [value = function.value](InputBuffers in, OutputBuffers out) {
    constexpr int64_t kElementsPerTask = 1024;
    const std::span<const T> first = in.front().as<T>();
    const std::span<const T> second = in.back().as<T>();
    const std::span<T> results = out[0].as<T>();
    const int64_t tasks = (std::ssize(results) + kElementsPerTask - 1) / kElementsPerTask;
    if (tasks == 0) return;
    kernels::parallel_for(tasks, static_cast<int>(std::min<int64_t>(get_num_threads(), tasks)),
                          [&](int64_t task, int /*worker*/) {
                            const int64_t end = std::min((task + 1) * kElementsPerTask, std::ssize(results));
                            for (int64_t at = task * kElementsPerTask; at < end; ++at)
                              results[at] = value(first[at], second[at]);
                          });
  };
  ExternalOp op{.name = function.name,
                .shapes = [](TensorList in) { return std::vector<TensorSpec>{{in[0].sizes().vec(), in[0].dtype()}}; },
                .run = run,
                .saves_inputs = true,
                .saves_outputs = true};
  if (function.gradient) {
    op.gradient = [function](TensorList gradients, TensorList saved) {
      const trace::OpScope scope(function.name);
      return function.gradient(gradients[0], saved);
    };
  }
  return op(operands)[0];
}

}  // namespace

template <class T>
Tensor on_host(const HostFunction<T>& function, const Operand& first, const Operand& second) {
  const Elementwise common(function.name, std::is_integral_v<T> ? Promotion::only_integer : Promotion::to_float,
                           {&first, &second});
  const auto widened = [&](const Operand& operand) { return common.finish(common.rounded(operand)).to(dtype_of<T>()); };
  return common.finish(read(map_elements(function, weft::broadcast_tensors({widened(first), widened(second)}))));
}

template Tensor on_host(const HostFunction<double>&, const Operand&, const Operand&);
template Tensor on_host(const HostFunction<int64_t>&, const Operand&, const Operand&);

Tensor on_host(const HostFunction<double>& function, const Tensor& input) {
  const Operand operand(input);
  const Elementwise common(function.name, Promotion::to_float, {&operand});
  return common.finish(read(map_elements(function, input.to(kFloat64))));
}

}  // namespace weft::runtime
