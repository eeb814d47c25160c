// Where a tensor lives.
#pragma once

#include <cstdint>
#include <ostream>

namespace weft {

enum class DeviceType : uint8_t { CPU };

inline constexpr DeviceType kCPU = DeviceType::CPU;

class Device {
 public:
  Device(DeviceType type) : type_(type) {}

  DeviceType type() const { return type_; }
  bool is_cpu() const { return type_ == kCPU; }
  bool operator==(const Device&) const = default;

 private:
  DeviceType type_;
};

inline std::ostream& operator<<(std::ostream& out, Device /*device*/) { return out << "cpu"; }

}  // namespace weft
