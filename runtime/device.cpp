#include "weft/device.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <string_view>

#include "runtime/tensor/devices.hpp"

namespace weft {
namespace {

// By DeviceType.
constexpr std::array<std::string_view, 3> kDeviceNames{"cpu", "cuda", "mps"};

thread_local constinit trace::DeviceId thread_default = trace::kHost;

}  // namespace

Device::Device(const std::string& name) {
  const std::string_view type = std::string_view(name).substr(0, name.find(':'));
  const auto* const known = std::ranges::find(kDeviceNames, type);
  WEFT_CHECK(known != kDeviceNames.end(), "Device: '", name, "' is neither cpu nor cuda");
  type_ = static_cast<DeviceType>(known - kDeviceNames.begin());
  if (type.size() == name.size()) return;
  const char* const end = name.data() + name.size();
  const auto parsed = std::from_chars(name.data() + type.size() + 1, end, index_);
  WEFT_CHECK(parsed.ptr == end && has_index(), "Device: '", name, "' has no valid index after its colon");
}

std::string Device::str() const { return has_index() ? weft::str(type_, ':', index_) : weft::str(type_); }

std::ostream& operator<<(std::ostream& out, DeviceType type) {
  return out << kDeviceNames.at(static_cast<size_t>(type));
}
std::ostream& operator<<(std::ostream& out, Device device) { return out << device.str(); }

Device default_device() { return trace::to_device(thread_default); }

DefaultDeviceGuard::DefaultDeviceGuard(Device device) : previous_(default_device()) {
  thread_default = runtime::checked_device("DefaultDeviceGuard", device);
}

DefaultDeviceGuard::~DefaultDeviceGuard() { thread_default = static_cast<trace::DeviceId>(previous_.index()); }

}  // namespace weft
