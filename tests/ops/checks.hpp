// The checks that every row of the op table gets. Each returns what it found wrong, one line for each failure.
#pragma once

#include <string>
#include <vector>

#include "kernels/isa.hpp"
#include "tests/ops/row.hpp"

namespace weft::op_table {

using Failures = std::vector<std::string>;

// The row has samples, dtypes and an expected value, and says whether it fuses.
Failures check_is_complete(const Row& row);

// Its literals and its formula hold, in all three modes. Reference mode shares each op's composition, so this is the
// only check of what the op means.
Failures check_expected_values(const Row& row);

// Results and gradients in fused and eager mode agree with reference mode, for every sample and dtype.
Failures check_modes_agree(const Row& row, kernels::Isa isa);

// First and second derivatives match central differences, in float64.
Failures check_derivatives(const Row& row);

// Nothing changes if the inputs are strided, or are cats that have not been stored. Channels that are last
// stay last, where a sample says so. tests/oracle compares the strides of every result with libtorch's.
Failures check_layouts(const Row& row);

// Other spellings and in-place forms give the same results and gradients, and only views alias their input. A call that
// is written with ALL_FORMS goes through the checks of forms.hpp too.
Failures check_forms(const Row& row);

// Bad arguments throw an `Error` that names the op.
Failures check_rejections(const Row& row);

// What the row's first sample and its gradient take, with pointwise ops before and after.
Stats work_between_neighbours(const Row& row, Mode mode);

// The op and its gradient stay within the row's bound, and eager mode, which fuses nothing, does not.
Failures check_fusion(const Row& row);

// Every check but `check_modes_agree`.
Failures check_row(const Row& row);

}  // namespace weft::op_table
