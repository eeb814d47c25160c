// What a factory function needs besides the shape.
#pragma once

#include <optional>
#include <ostream>
#include <string>

#include "weft/device.hpp"
#include "weft/dtype.hpp"
#include "weft/error.hpp"
#include "weft/memory_format.hpp"

namespace weft {

/// A bare dtype, device or memory format converts to it. Each setter returns a changed copy.
class TensorOptions {
 public:
  TensorOptions() = default;
  TensorOptions(ScalarType dtype) : dtype_(dtype) {}
  TensorOptions(TypeMeta dtype) : dtype_(dtype.toScalarType()) {}
  TensorOptions(MemoryFormat format) : memory_format_(format) {}
  TensorOptions(Layout layout) {
    WEFT_CHECK(layout == kStrided, "TensorOptions: only the gradient of an embedding can be sparse");
  }
  TensorOptions(Device device) : device_(device) {}
  TensorOptions(DeviceType device) : device_(device) {}

  [[nodiscard]] TensorOptions dtype(std::optional<ScalarType> dtype) const {
    TensorOptions changed = *this;
    changed.dtype_ = dtype;
    return changed;
  }
  template <class T>
  [[nodiscard]] TensorOptions dtype() const {
    return dtype(dtype_of<T>());
  }
  [[nodiscard]] TensorOptions device(DeviceType type, DeviceIndex index) const { return device(Device(type, index)); }
  [[nodiscard]] TensorOptions device(Device device) const {
    TensorOptions changed = *this;
    changed.device_ = device;
    return changed;
  }
  [[nodiscard]] TensorOptions device(const std::string& name) const { return device(Device(name)); }
  [[nodiscard]] TensorOptions requires_grad(bool requires_grad) const {
    TensorOptions changed = *this;
    changed.requires_grad_ = requires_grad;
    return changed;
  }
  [[nodiscard]] TensorOptions memory_format(std::optional<MemoryFormat> format) const {
    TensorOptions changed = *this;
    changed.memory_format_ = format;
    return changed;
  }
  /// Throws unless it is `kStrided`.
  [[nodiscard]] TensorOptions layout(Layout layout) const {
    static_cast<void>(TensorOptions(layout));
    return *this;
  }
  /// A hint, which weft has no use for: copies to a GPU pass through pinned memory of its own.
  [[nodiscard]] TensorOptions pinned_memory(bool /*pinned*/) const { return *this; }

  TypeMeta dtype() const { return dtype_ ? TypeMeta(*dtype_) : get_default_dtype(); }
  std::optional<ScalarType> dtype_opt() const { return dtype_; }
  Device device() const { return device_.value_or(kCPU); }
  std::optional<Device> device_opt() const { return device_; }
  std::optional<MemoryFormat> memory_format_opt() const { return memory_format_; }
  Layout layout() const { return kStrided; }  // NOLINT(readability-convert-member-functions-to-static)
  bool requires_grad() const { return requires_grad_; }

 private:
  std::optional<ScalarType> dtype_;
  std::optional<Device> device_;
  std::optional<MemoryFormat> memory_format_;
  bool requires_grad_ = false;
};

/// What `Tensor::type()` gives. libtorch has deprecated it, but custom kernels still dispatch on it.
struct DeprecatedTypeProperties : TensorOptions {
  ScalarType scalarType() const { return dtype(); }
  DeviceType device_type() const { return device().type(); }
  bool is_cuda() const { return device().is_cuda(); }
};

inline std::ostream& operator<<(std::ostream& out, const TensorOptions& options) {
  return out << "TensorOptions(dtype=" << dtype_name(options.dtype()) << ", device=" << options.device()
             << ", requires_grad=" << (options.requires_grad() ? "true" : "false") << ')';
}

inline TensorOptions dtype(ScalarType dtype) { return dtype; }
template <class T>
TensorOptions dtype() {
  return dtype_of<T>();
}
inline TensorOptions device(Device device) { return device; }
inline TensorOptions layout(Layout layout) { return layout; }
inline TensorOptions requires_grad(bool requires_grad = true) { return TensorOptions().requires_grad(requires_grad); }

}  // namespace weft
