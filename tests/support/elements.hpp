// A tensor's elements, for matchers such as ElementsAre.
#pragma once

#include <span>
#include <vector>

#include "weft/tensor.hpp"

namespace weft::support {

// In row-major order.
inline std::vector<double> elements(const Tensor& tensor) {
  std::vector<double> numbers(tensor.numel());
  tensor.to(kFloat64).copy_to(std::as_writable_bytes(std::span(numbers)));
  return numbers;
}

}  // namespace weft::support
