// Mixed precision: autocast, and the precision of float32 matmuls. See docs/precision.md.
#pragma once

#include <string>

#include "weft/device.hpp"
#include "weft/dtype.hpp"

namespace weft {

/// As `at::autocast`. While it is enabled, matmuls, convolutions and attention cast their float32 and 16-bit arguments
/// to the autocast dtype, and ops that need the range cast theirs to float32. Every setting is this thread's own.
namespace autocast {

bool is_autocast_enabled(DeviceType device);
void set_autocast_enabled(DeviceType device, bool enabled);

/// bfloat16 or float16. By default the CPU has the first, and CUDA the second.
ScalarType get_autocast_dtype(DeviceType device);
void set_autocast_dtype(DeviceType device, ScalarType dtype);

/// With grad mode off, a parameter's cast is kept until the parameter changes, autocast is disabled, or this is called.
void clear_cache();
bool is_autocast_cache_enabled();
void set_autocast_cache_enabled(bool enabled);

/// A count for the caller's own nested regions. Each returns the new count.
int increment_nesting();
int decrement_nesting();

}  // namespace autocast

/// Sets autocast for one type of device until the end of the scope, as Python's `with torch.autocast(...)` does.
class AutocastGuard {
 public:
  explicit AutocastGuard(DeviceType device, bool enabled = true);
  AutocastGuard(DeviceType device, ScalarType dtype);
  AutocastGuard(const AutocastGuard&) = delete;
  AutocastGuard& operator=(const AutocastGuard&) = delete;
  ~AutocastGuard();

 private:
  DeviceType device_;
  ScalarType previous_dtype_;
  bool was_enabled_;
};

/// "highest", the default, "high" or "medium", for the whole process. The last two allow TF32 on a GPU. "medium" also
/// rounds the operands to bfloat16 on a processor with AVX512-BF16. Setting it first computes all pending work.
std::string get_float32_matmul_precision();
void set_float32_matmul_precision(const std::string& precision);

}  // namespace weft
