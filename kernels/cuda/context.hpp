// A device's primary context, which the CUDA runtime and other libraries in the process share.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "kernels/cuda/libraries.hpp"

namespace weft::kernels::cuda {

// One T for each device, made from the device's number on first use. They are never destroyed, since static tensors
// may be evaluated during exit.
template <class T>
T& per_device(int device) {
  struct Slot {
    std::mutex mutex;
    std::unique_ptr<T> value;
  };
  static auto* const slots = new std::vector<Slot>(device_count());
  Slot& slot = slots->at(device);
  const std::scoped_lock lock(slot.mutex);
  if (!slot.value) slot.value = std::make_unique<T>(device);
  return *slot.value;
}

struct Context {
  explicit Context(int device);

  ContextHandle handle = nullptr;
  int capability = 0;  // 90 for sm_90.
  std::string name;
};

// Whether it has the matrix instructions and asynchronous copies of jit/cuda/device/tensor_cores.cuh.
inline bool has_tensor_core_instructions(int device) { return per_device<Context>(device).capability >= 80; }

// Makes a device's context the thread's current one, and then puts back whatever the program had there.
class Current {
 public:
  explicit Current(int device);
  Current(const Current&) = delete;
  Current& operator=(const Current&) = delete;
  ~Current();
};

// The device whose memory holds `address`, or -1 if it is no device's.
int device_of(Address address);

inline Address address_of(const void* pointer) { return reinterpret_cast<Address>(pointer); }

}  // namespace weft::kernels::cuda
