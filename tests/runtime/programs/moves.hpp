// The ways in which a random program grows. Each adds a few valid steps, or none if it finds no fit operand.
#pragma once

#include "tests/runtime/programs/draft.hpp"

namespace weft::programs {

// layout_moves.cpp
Slot join(Draft& draft, const std::vector<Slot>& pieces, int64_t dim, bool stacks);
Slot random_view(Draft& draft, Slot slot);
void add_view(Draft& draft);
void add_split(Draft& draft);
void add_cat(Draft& draft);
void add_stack(Draft& draft);
void add_split_and_rejoin(Draft& draft);
void add_rearrangement(Draft& draft);
void add_scatter(Draft& draft);
void add_lookup(Draft& draft);

// arithmetic_moves.cpp
Slot random_unary(Draft& draft, Slot slot);
Slot random_binary(Draft& draft, Slot left, Slot right);
bool matmul_fits(const Draft& draft, const Extent& rows, const Extent& depth, const Extent& columns);
// With a matrix that has this many columns.
Slot scaled_matmul(Draft& draft, Slot left, const Extent& columns);
void add_unary(Draft& draft);
void add_binary(Draft& draft);
void add_reduction(Draft& draft);
void add_softmax(Draft& draft);
void add_running_sum(Draft& draft);
void add_sort(Draft& draft);
void add_layer(Draft& draft);
void add_batched_matmul(Draft& draft);
void add_sum_of_matmuls(Draft& draft);
void add_recurrence(Draft& draft);

// selection_moves.cpp
void add_masked_select(Draft& draft);
void add_mask_index(Draft& draft);
void add_column_mask(Draft& draft);
void add_selected_root(Draft& draft);
void add_nonzero(Draft& draft);
void add_masked_write(Draft& draft);
void add_masked_scatter(Draft& draft);
void add_repeats(Draft& draft);
void add_experts(Draft& draft);
void add_unique(Draft& draft);
void add_weighted_counts(Draft& draft);
void add_size_read(Draft& draft);

// table_moves.cpp
void add_table_op(Draft& draft);

// effect_moves.cpp
void add_write(Draft& draft);
void add_backward(Draft& draft);
void add_gradient(Draft& draft);
void add_early_read(Draft& draft);
void add_drop(Draft& draft);
void add_final_reads(Draft& draft);

}  // namespace weft::programs
