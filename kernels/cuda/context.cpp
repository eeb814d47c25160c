#include "kernels/cuda/context.hpp"

#include <array>

namespace weft::kernels::cuda {

Context::Context(int device) {
  int id = 0;
  check(driver().device(&id, device), "find the device");
  int major = 0;
  int minor = 0;
  check(driver().device_attribute(&major, kCapabilityMajor, id), "learn the device's capability");
  check(driver().device_attribute(&minor, kCapabilityMinor, id), "learn the device's capability");
  capability = (10 * major) + minor;
  std::array<char, 256> text{};
  check(driver().device_name(text.data(), text.size() - 1, id), "learn the device's name");
  name = text.data();
  check(driver().retain_primary_context(&handle, id), "start the device's context");
}

Current::Current(int device) {
  check(driver().push_context(per_device<Context>(device).handle), "enter the device's context");
}

Current::~Current() {
  ContextHandle left = nullptr;
  driver().pop_context(&left);
}

int device_of(Address address) {
  int device = -1;
  return driver().pointer_attribute(&device, kPointerDevice, address) == 0 ? device : -1;
}

}  // namespace weft::kernels::cuda
