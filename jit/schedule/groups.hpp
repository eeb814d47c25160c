// Fusion: which terms share a loop.
#pragma once

#include <vector>

#include "jit/schedule/terms.hpp"
#include "jit/target.hpp"

namespace weft::jit {

struct Groups {
  std::vector<std::vector<TermId>> members;  // A group comes after those that it depends on.
  std::vector<int32_t> group_of;             // By term; kNone for a floating one.
};

// A matmul, library kernel or join is a group by itself. Every other group has one domain, and reads nothing from
// memory that it writes.
Groups group_terms(const Program& program, const Target& target);

}  // namespace weft::jit
