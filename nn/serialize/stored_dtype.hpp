// The element types of files. The 8-bit floats, which weft lacks, are read as bytes, and then widened.
#pragma once

#include <string_view>

#include "weft/tensor.hpp"

namespace weft::serialize {

struct StoredDtype {
  enum class Widening : uint8_t { none, float8_e4m3, float8_e5m2 };

  ScalarType raw = kFloat32;
  Widening widening = Widening::none;

  // An 8-bit float becomes float32.
  Tensor widened(const Tensor& stored) const;
};

// By Python's name, such as "uint16", and by that of safetensors, such as "U16".
optional<StoredDtype> python_dtype(std::string_view name);
optional<StoredDtype> safetensors_dtype(std::string_view name);

}  // namespace weft::serialize
