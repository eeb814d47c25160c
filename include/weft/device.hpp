// Where a tensor lives.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string>

namespace weft {

/// No tensor can live on `MPS`, which is for programs that ask whether it is available.
enum class DeviceType : uint8_t { CPU, CUDA, MPS };
using DeviceIndex = int16_t;

inline constexpr DeviceType kCPU = DeviceType::CPU;
inline constexpr DeviceType kCUDA = DeviceType::CUDA;
inline constexpr DeviceType kMPS = DeviceType::MPS;

class Device {
 public:
  /// An index of -1 means the first device of that type.
  Device(DeviceType type, DeviceIndex index = -1) : type_(type), index_(index) {}
  /// "cpu", "cuda" or "mps", with or without an index: "cuda:0".
  Device(const std::string& name);

  DeviceType type() const { return type_; }
  DeviceIndex index() const { return index_; }
  bool has_index() const { return index_ >= 0; }
  bool is_cpu() const { return type_ == kCPU; }
  bool is_cuda() const { return type_ == kCUDA; }
  bool is_mps() const { return type_ == kMPS; }
  std::string str() const;
  bool operator==(const Device&) const = default;

 private:
  DeviceType type_ = kCPU;
  DeviceIndex index_ = -1;
};

std::ostream& operator<<(std::ostream& out, DeviceType type);
std::ostream& operator<<(std::ostream& out, Device device);

/// Where this thread's factory functions put a tensor whose options name no device.
Device default_device();

/// Sets this thread's default device until the end of the scope, as `torch.set_default_device` does in Python.
/// Throws unless tensors can live there.
class DefaultDeviceGuard {
 public:
  explicit DefaultDeviceGuard(Device device);
  DefaultDeviceGuard(const DefaultDeviceGuard&) = delete;
  DefaultDeviceGuard& operator=(const DefaultDeviceGuard&) = delete;
  ~DefaultDeviceGuard();

 private:
  Device previous_;
};

}  // namespace weft
