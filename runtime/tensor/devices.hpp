// Which device a tensor is on, and moving values between devices.
#pragma once

#include "runtime/tensor/tensor_impl.hpp"

namespace weft::runtime {

using trace::DeviceId;

inline DeviceId device_of(const Tensor& tensor) { return tensor.impl()->storage()->device; }

// Throws, and says what is missing, unless tensors can live on `device`.
DeviceId checked_device(const char* op, Device device);

// Throws unless the two are the same.
inline void check_same_device(const char* op, const Tensor& a, const Tensor& b) {
  if (device_of(a) != device_of(b)) trace::throw_mixed_devices(op, device_of(a), device_of(b));
}

// `value` on `device`. If it is on another, it is computed now, and throws if it is poisoned. The copy waits only if it
// is to the host, or if a GPU has yet to make that check. A gradient goes back the same way.
Variable moved_to(DeviceId device, Variable value);

// As moved_to(), for an operand of an op on `device`. Only a number may come from the host.
Variable as_operand(const char* op, DeviceId device, Variable value);

// Wraps a result that may have no device of its own, such as zeros, on the device of `neighbour`.
inline Tensor wrap_beside(const Tensor& neighbour, Variable result) {
  result.value = trace::placed(std::move(result.value), device_of(neighbour));
  return wrap(std::move(result));
}

}  // namespace weft::runtime
