// Where a tensor lives.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string>

namespace weft {

enum class DeviceType : uint8_t { CPU, CUDA };
using DeviceIndex = int16_t;

inline constexpr DeviceType kCPU = DeviceType::CPU;
/// Programs may name it, but no tensor can be put there: `cuda::is_available()` is false.
inline constexpr DeviceType kCUDA = DeviceType::CUDA;

class Device {
 public:
  /// An index of -1 means the current device of that type.
  Device(DeviceType type, DeviceIndex index = -1) : type_(type), index_(index) {}
  /// "cpu" or "cuda", with or without an index: "cuda:0".
  Device(const std::string& name);

  DeviceType type() const { return type_; }
  DeviceIndex index() const { return index_; }
  bool has_index() const { return index_ >= 0; }
  bool is_cpu() const { return type_ == kCPU; }
  bool is_cuda() const { return type_ == kCUDA; }
  std::string str() const;
  bool operator==(const Device&) const = default;

 private:
  DeviceType type_ = kCPU;
  DeviceIndex index_ = -1;
};

std::ostream& operator<<(std::ostream& out, Device device);

namespace cuda {

bool is_available();
size_t device_count();
/// Throws unless CUDA is available.
void synchronize(int64_t device_index = -1);

}  // namespace cuda
}  // namespace weft
