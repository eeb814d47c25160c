#include "runtime/tensor/devices.hpp"

#include <cstring>

#include "autograd/vjp.hpp"
#include "jit/counters.hpp"
#include "kernels/cuda/memory.hpp"
#include "kernels/cuda/stream.hpp"
#include "kernels/memory.hpp"
#include "runtime/evaluation/reads.hpp"
#include "runtime/evaluation/sizes.hpp"
#include "runtime/settings/cause.hpp"

namespace weft::runtime {
namespace {

namespace cuda = kernels::cuda;

using trace::kHost;

// Its attribute is the device that the value came from.
constexpr ad::Vjp kMove{.saved = {},
                        .apply = [](const ad::VjpContext& at) -> ad::Gradients {
                          return moved_to(static_cast<DeviceId>(at.attribute()), at.gradient);
                        },
                        .name = "ToCopyBackward0",
                        .has_effects = true};

trace::Data copy_of(const trace::Node& source, int64_t bytes, DeviceId device) {
  jit::counters.kernels_launched.add(bytes > 0 ? 1 : 0);
  trace::Data copy = device == kHost ? kernels::allocate(bytes) : cuda::allocate(device, bytes);
  const cuda::Address from = cuda::address_of(source.data.get());
  if (device == kHost) {
    cuda::download(source.device, from, {copy.get(), static_cast<size_t>(bytes)});
  } else if (source.device == kHost) {
    cuda::Stream(device).upload(cuda::address_of(copy.get()), {source.data.get(), static_cast<size_t>(bytes)});
  } else {
    cuda::copy_between(device, cuda::address_of(copy.get()), source.device, from, bytes);
  }
  return copy;
}

Value moved_value(DeviceId device, const Value& value) {
  const Cause cause("a copy to another device");
  const trace::Node& node = value.node();
  const ScalarType dtype = value.dtype();
  Value moved;
  const auto copy = [&] {
    const Shape shape = trace::to_shape(resolve(value.shape()));
    const int64_t bytes = trace::numel(shape).constant() * elementSize(dtype);
    if (node.device == kHost && shape.empty() && !isComplexType(dtype)) {
      uint64_t bits = 0;
      std::memcpy(&bits, node.data.get(), bytes);
      moved = trace::placed(trace::scalar(dtype, bits), device);
    } else {
      moved = trace::input(dtype, shape, copy_of(node, bytes, device), device);
    }
  };
  if (device == kHost) {
    read_values({&value, 1}, node.device, copy);
  } else {
    evaluate_or_throw({&value, 1});
    copy();
  }
  return moved;
}

}  // namespace

DeviceId checked_device(const char* op, Device device) {
  if (device.is_cpu()) return kHost;
  WEFT_CHECK(device.is_cuda(), op, ": weft has no back end for ", device.type());
  const int count = cuda::device_count();
  WEFT_CHECK(count > 0, op, ": CUDA is not available: ", cuda::why_unavailable());
  WEFT_CHECK(device.index() < count, op, ": there is no ", device, "; the last device is cuda:", count - 1);
  return static_cast<DeviceId>(device.has_index() ? device.index() : 0);
}

Variable moved_to(DeviceId device, Variable value) {
  value.value = trace::placed(std::move(value.value), device);
  const DeviceId source = value.value.node().device;
  if (source == device) return value;
  return with_vjp(kMove, Variable(moved_value(device, value.value)), value, source);
}

Variable as_operand(const char* op, DeviceId device, Variable value) {
  const DeviceId source = value.value.node().device;
  if (source == device || source == trace::kUnplaced) return value;
  if (source != kHost || value.rank() > 0) trace::throw_mixed_devices(op, device, source);
  return moved_to(device, std::move(value));
}

}  // namespace weft::runtime
