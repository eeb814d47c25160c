// NVIDIA GPUs. The driver and the CUDA libraries are loaded at run time, so a program needs neither to build or start.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

namespace weft::cuda {

/// Whether there is a driver, a device and NVRTC. If not, asking for `kCUDA` throws and says which is missing.
bool is_available();
size_t device_count();

/// Such as "NVIDIA H100 80GB HBM3". Here and below, -1 means device 0.
std::string device_name(int64_t device_index = -1);

/// Computes every live pending tensor, and waits for the device. Throws unless CUDA is available.
void synchronize(int64_t device_index = -1);

/// Whether CUDA is available, and there is a cuDNN 9. Without it, a convolution stores its im2col matrix.
bool cudnn_is_available();

/// Whether convolutions use cuDNN where it is available, and whether it may round their float32 operands to TF32. Both
/// are on by default, as in libtorch. A change first computes every live pending tensor.
bool cudnn_enabled();
void set_cudnn_enabled(bool enabled);
bool cudnn_allow_tf32();
void set_cudnn_allow_tf32(bool allow);

/// Every device draws from the process's one stream, so these are `weft::manual_seed`.
void manual_seed(uint64_t seed);
inline void manual_seed_all(uint64_t seed) { manual_seed(seed); }

/// Whether float32 matmuls may round their operands to TF32, which has 10 bits of fraction. Off by default.
bool allow_tf32();
void set_allow_tf32(bool allow);

/// Measures time on a device, between two events in its stream. Only work that has been evaluated is in the stream.
class Timer {
 public:
  /// Starts when the device has done what is queued now.
  explicit Timer(int64_t device_index = -1);

  /// Waits for what is queued now, and returns the time from the start to then.
  double seconds() const;

 private:
  struct Start;
  std::shared_ptr<const Start> start_;
};

}  // namespace weft::cuda
