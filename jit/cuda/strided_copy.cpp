#include "jit/cuda/strided_copy.hpp"

#include "jit/counters.hpp"
#include "jit/cuda/executor.hpp"
#include "jit/schedule/loop_order.hpp"

namespace weft::jit::cuda {

void copy(int device, ScalarType dtype, IntArrayRef shape, const kernels::Strided& source,
          const kernels::Strided& target) {
  if (trace::numel(shape) == 0) return;
  const ScalarType real = toRealValueType(dtype);
  const int64_t parts = isComplexType(dtype) ? 2 : 1;
  const auto operand = [&](Role role, BufferId buffer, const kernels::Strided& array) {
    Operand result{.role = role, .dtype = real, .buffer = buffer};
    for (const int64_t stride : array.strides) result.access.strides.emplace_back(stride * parts);
    result.access.strides.emplace_back(1);
    return result;
  };
  Kernel kernel{.extents = trace::to_shape(shape),
                .operands = {operand(Role::read, 0, source), operand(Role::write, 1, target)},
                .body = {{.opcode = Opcode::load, .dtype = real, .port = 0},
                         {.opcode = Opcode::store, .dtype = real, .port = 1, .operands = {0, kNone, kNone}}}};
  kernel.extents.emplace_back(parts);
  order_dims(kernel);

  const auto is_dense = [](const Operand& each) { return each.access.strides == Shape{1}; };
  if (std::ranges::all_of(kernel.operands, is_dense)) {
    counters.kernels_launched.add(1);
    return kernels::cuda::Stream(device).copy(kernels::cuda::address_of(target.data),
                                              kernels::cuda::address_of(source.data),
                                              trace::numel(shape) * elementSize(dtype));
  }
  auto schedule = std::make_shared<Schedule>();
  schedule->target = Target({.device = static_cast<int8_t>(device)});
  schedule->buffers = {{.kind = BufferKind::input, .index = 0}, {.kind = BufferKind::input, .index = 1}};
  schedule->kernels.push_back(std::move(kernel));
  schedule->launches.push_back({.groups = {FusionGroup{.kernels = {0}}}});
  const std::array<Data, 2> arrays{Data(Data(), source.data), Data(Data(), target.data)};
  std::vector<Data> no_outputs;
  Executor(build_plan(std::move(schedule), arrays.size())).run(arrays, {}, no_outputs);
}

}  // namespace weft::jit::cuda
