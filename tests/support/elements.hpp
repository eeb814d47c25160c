// A tensor's elements, for matchers such as ElementsAre.
#pragma once

#include <vector>

#include "tests/support/values.hpp"

namespace weft::support {

// In row-major order.
inline std::vector<double> elements(const Tensor& tensor) { return read(tensor).elements; }

}  // namespace weft::support
