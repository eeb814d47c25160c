#include "tests/runtime/programs/generator.hpp"

#include "tests/runtime/programs/moves.hpp"
#include "weft/execution.hpp"

namespace weft::programs {
namespace {

struct Move {
  void (*add)(Draft&);
  int weight;
};

constexpr std::array kMoves{
    Move{add_view, 6},
    Move{add_split, 3},
    Move{add_cat, 4},
    Move{add_stack, 2},
    Move{add_split_and_rejoin, 2},
    Move{add_lookup, 2},
    Move{add_unary, 4},
    Move{add_binary, 6},
    Move{add_reduction, 4},
    Move{add_softmax, 2},
    Move{add_layer, 4},
    Move{add_batched_matmul, 1},
    Move{add_recurrence, 1},
    Move{add_sum_of_matmuls, 1},
    Move{add_write, 4},
    Move{add_backward, 1},
    Move{add_gradient, 1},
    Move{add_early_read, 2},
    Move{add_drop, 2},
    Move{add_rearrangement, 3},
    Move{add_scatter, 1},
    Move{add_running_sum, 1},
    Move{add_sort, 1},
    Move{add_table_op, 4},
};

constexpr std::array kSelectionMoves{
    Move{add_masked_select, 3}, Move{add_mask_index, 4},     Move{add_selected_root, 1}, Move{add_nonzero, 1},
    Move{add_masked_write, 2},  Move{add_masked_scatter, 1}, Move{add_repeats, 1},       Move{add_experts, 2},
    Move{add_size_read, 1},     Move{add_unique, 1},         Move{add_column_mask, 2},   Move{add_weighted_counts, 1},
};

}  // namespace

Program generate_program(uint64_t seed, const GeneratorOptions& options) {
  // Sizes that depend on values must be computed while drafting, and not by the mode that is under test.
  const bool sizes_change = seed % 2 == 1;
  const ModeGuard mode(sizes_change ? Mode::reference : Mode::fused);
  Draft draft(seed, sizes_change, options.is_portable);
  support::Random& random = draft.random();

  // Each program leaves out some kinds of move, so that the others meet more often.
  std::vector<Move> moves{kMoves.front()};
  for (const Move& move : kMoves) moves.insert(moves.end(), random.chance(0.6) ? move.weight : 0, move);
  if (sizes_change && random.chance(0.75)) {
    for (const Move& move : kSelectionMoves) moves.insert(moves.end(), random.chance(0.6) ? 2 * move.weight : 0, move);
  }

  try {
    draft.input(draft.shape());
    const int64_t drawn_count = random.between(2, random.one_of({6, 14, 14, 40}));
    for (int64_t count = std::min(drawn_count, options.most_moves); count > 0; --count) random.one_of(moves).add(draft);
    add_backward(draft);
    add_final_reads(draft);
  } catch (const Error&) {
    // Every step is valid, so this is a bug. The step that threw is the program's last, and will throw again.
    return std::move(draft).finish();
  }
  return std::move(draft).finish();
}

}  // namespace weft::programs
