// A library's array of floating-point elements in a device's memory.
#pragma once

#include <bit>

#include "kernels/element.hpp"
#include "tests/cuda/mock/state.hpp"

namespace mock {

class FloatArray {
 public:
  // For queued work: it aborts unless the device has all the elements. TF32 drops the last 13 bits of a float.
  FloatArray(int device, weft::ScalarType dtype, const void* start, int64_t count, bool is_tf32 = false)
      : dtype_(dtype),
        is_tf32_(is_tf32 && dtype == weft::kFloat32),
        bytes_(elements_at(device, static_cast<std::byte*>(const_cast<void*>(start)), count * elementSize(dtype))) {}

  double operator[](int64_t position) const {
    const auto value = weft::kernels::read_element<double>(dtype_, bytes_ + (position * elementSize(dtype_)));
    return is_tf32_ ? std::bit_cast<float>(std::bit_cast<uint32_t>(static_cast<float>(value)) & ~0x1fffU) : value;
  }

  void set(int64_t position, double value) const {
    weft::kernels::write_element(dtype_, bytes_ + (position * elementSize(dtype_)), value);
  }

 private:
  weft::ScalarType dtype_;
  bool is_tf32_;
  std::byte* bytes_;
};

}  // namespace mock
