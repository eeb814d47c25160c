// Memory for generated code. No page is ever writable and executable at once, and none is shared with a forked child.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "weft/error.hpp"

namespace weft::kernels {

// The system's policy forbids generated code. From now on is_code_refused() is true.
class CodeRefused : public Error {
 public:
  using Error::Error;
};

// A copy of position-independent code that can be run. Its start is aligned to 64 bytes.
std::shared_ptr<const void> load_code(std::span<const std::byte> code);

// Finds out whether code is refused, before any is needed.
void try_loading_code();

// The first refusal is reported on the standard error.
bool is_code_refused();

}  // namespace weft::kernels
