#include "ops/kernels/staged_filters.hpp"

#include "kernels/matmul_narrow.hpp"
#include "kernels/routines.hpp"

namespace weft::ops::blockwise {

// Some filters of some rows of the stored array.
StagedFilters::View StagedFilters::wide_rows(Run rows, Run filters) const {
  const int64_t first = first_element(rows, filters);
  if (stored_.dtype == kFloat32) return {stored_.floats_at(first), row_length_, 1};
  const View wide{spare_, filters.count * offsets_, 1};
  kernels::widen_matrix(isa_, stored_.dtype, {.data = stored_.at(first), .row_stride = row_length_, .column_stride = 1},
                        wide, rows.count, wide.row_stride);
  return wide;
}

void StagedFilters::load(Run inputs, Run outputs) const {
  if (!is_transposed_) {
    kernels::copy_matrix(isa_, wide_rows(outputs, inputs).transposed(), block_, inputs.count * offsets_, outputs.count);
    return;
  }
  const View rows = wide_rows(inputs, outputs);
  for (int64_t row = 0; row < inputs.count; ++row) {
    kernels::copy_matrix(isa_, View{&rows.at(row, 0), 1, offsets_}, block_.from(row * offsets_, 0), offsets_,
                         outputs.count);
  }
}

void StagedFilters::store(Run inputs, Run outputs, bool adds) const {
  const int64_t length = inputs.count * offsets_;
  const View result{stored_.floats_at(first_element(outputs, inputs)), 1, row_length_};
  const View target = adds ? View{spare_, 1, length} : result;
  kernels::copy_matrix(isa_, block_, target, length, outputs.count);
  for (int64_t output = 0; adds && output < outputs.count; ++output) {
    kernels::combine_arrays(kernels::Combiner::add, kFloat32, length,
                            reinterpret_cast<std::byte*>(&target.at(0, output)), 1,
                            reinterpret_cast<std::byte*>(&result.at(0, output)), 1);
  }
}

}  // namespace weft::ops::blockwise
