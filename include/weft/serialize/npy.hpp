// NumPy's .npy files.
#pragma once

#include <bit>
#include <string>

#include "weft/tensor.hpp"

namespace weft {

struct NpyFormat {
  bool fortran_order = false;
  std::endian byte_order = std::endian::little;
};

/// Replaces the file in one step. NumPy has no bfloat16.
void save_npy(const Tensor& tensor, const std::string& path, const NpyFormat& format = {});

/// Reads any version, order and byte order, as a tensor on the CPU. Unsigned types become signed ones that hold them.
Tensor load_npy(const std::string& path);

}  // namespace weft
