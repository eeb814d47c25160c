// IR verifiers: they check the invariants that passes rely on, so that a bug is caught at the pass that caused it. Each
// throws an Error that names the pass. They run only if Options::verifies is set.
#pragma once

#include <string_view>

#include "jit/schedule/schedule.hpp"
#include "trace/graph.hpp"

namespace weft::jit {

// Each level has fewer kinds of node than the one before.
enum class Level : uint8_t {
  recorded,
  expanded,    // No call, and no result of one.
  simplified,  // Nor any regions, overwrite or complex number.
};

// Operands come before their users, and have the count, dtypes and shapes that the primitive asks for.
void verify(const trace::Graph& graph, Level level, std::string_view pass);

// Every kernel runs once, and after the kernels that write what it reads.
void verify(const Schedule& schedule);

}  // namespace weft::jit
