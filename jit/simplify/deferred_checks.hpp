// The host does not wait for a GPU, so a plan there cannot stop at a failed check. This rewrites checks as data: a
// write chooses between its value and the previous one, and the witnesses become a report that the host reads when it
// can.
#pragma once

#include <optional>
#include <vector>

#include "trace/graph.hpp"

namespace weft::jit {

// How to read the outputs that were added after the trace's own.
struct DeferredChecks {
  static constexpr int32_t kAbsent = -1;

  // In the report, its witness is followed by its numbers.
  struct Check {
    trace::NodeId guard = 0;
    int32_t first_word = 0;
    int32_t word_count = 0;
  };

  // What may have spoilt some outputs.
  struct Doubt {
    std::vector<int32_t> checks;
    std::vector<trace::NodeId> inputs;  // Those that were in doubt themselves.
    // An output: one bool, which is true if they are spoilt. A write has none if it can always fall back on a good
    // value.
    int32_t status = kAbsent;
  };

  std::vector<Check> checks;
  std::vector<Doubt> doubts;
  std::vector<int32_t> doubt_of_output;  // Empty if nothing is in doubt.
  int32_t report = kAbsent;              // An output, of int64.
};

struct UncheckedGraph {
  trace::Graph graph;                  // It has no guard or write.
  std::vector<trace::NodeId> origins;  // For each node, the one in the trace that it was made for.
  DeferredChecks deferred;
};

// An input that is in doubt has its status as an operand. Nothing, if there is no such input, guard or write.
std::optional<UncheckedGraph> defer_checks(const trace::Graph& trace);

}  // namespace weft::jit
