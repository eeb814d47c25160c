// The element types of files. Those that weft lacks are read as one of their size, and then widened.
#pragma once

#include <string_view>

#include "weft/tensor.hpp"

namespace weft::serialize {

struct StoredDtype {
  enum class Widening : uint8_t { none, is_unsigned, float8_e4m3, float8_e5m2 };

  ScalarType raw = kFloat32;
  Widening widening = Widening::none;

  // An unsigned type becomes the next wider signed one, and an 8-bit float becomes float32. It throws, with `what` as
  // the prefix, if a uint64 does not fit int64.
  Tensor widened(const Tensor& stored, const std::string& what) const;
};

// By Python's name, such as "uint16", and by that of safetensors, such as "U16".
optional<StoredDtype> python_dtype(std::string_view name);
optional<StoredDtype> safetensors_dtype(std::string_view name);

}  // namespace weft::serialize
