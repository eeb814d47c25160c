#include "weft/device.hpp"

#include <charconv>
#include <string_view>

#include "runtime/tensor/devices.hpp"

namespace weft {
namespace {

thread_local constinit trace::DeviceId thread_default = trace::kHost;

}  // namespace

Device::Device(const std::string& name) {
  const std::string_view type = std::string_view(name).substr(0, name.find(':'));
  WEFT_CHECK(type == "cpu" || type == "cuda", "Device: '", name, "' is neither cpu nor cuda");
  type_ = type == "cpu" ? kCPU : kCUDA;
  if (type.size() == name.size()) return;
  const char* const end = name.data() + name.size();
  const auto parsed = std::from_chars(name.data() + type.size() + 1, end, index_);
  WEFT_CHECK(parsed.ptr == end && has_index(), "Device: '", name, "' has no valid index after its colon");
}

std::string Device::str() const {
  const std::string type = is_cpu() ? "cpu" : "cuda";
  return has_index() ? weft::str(type, ':', index_) : type;
}

std::ostream& operator<<(std::ostream& out, Device device) { return out << device.str(); }

Device default_device() { return trace::to_device(thread_default); }

DefaultDeviceGuard::DefaultDeviceGuard(Device device) : previous_(default_device()) {
  thread_default = runtime::checked_device("DefaultDeviceGuard", device);
}

DefaultDeviceGuard::~DefaultDeviceGuard() { thread_default = static_cast<trace::DeviceId>(previous_.index()); }

}  // namespace weft
