// Moves a block of filters between the order in which they are stored and the order in which a matmul wants them.
#pragma once

#include "kernels/matmul_vector.hpp"
#include "ops/kernels/convolution_method.hpp"

namespace weft::ops::blockwise {

// The block is float32, as [input channels, kernel offsets, panel], where the panel holds some output channels.
class StagedFilters {
 public:
  // `spare` is as large as `block`, and is overwritten by both methods.
  StagedFilters(const Problem& problem, const Array& stored, kernels::Isa isa, int64_t panel, float* block,
                float* spare)
      : stored_(stored),
        isa_(isa),
        is_transposed_(problem.direction == Direction::transposed),
        offsets_(problem.kernel_offsets()),
        row_length_((is_transposed_ ? problem.output_channels() : problem.input_channels()) * offsets_),
        block_{block, panel, 1},
        spare_(spare) {}

  void load(Run inputs, Run outputs) const;
  // For the filters' gradient.
  void store(Run inputs, Run outputs, bool adds) const;

 private:
  using View = kernels::MatrixView<float>;

  int64_t first_element(Run rows, Run filters) const { return (rows.first * row_length_) + (filters.first * offsets_); }
  View wide_rows(Run rows, Run filters) const;

  Array stored_;
  kernels::Isa isa_;
  bool is_transposed_;
  int64_t offsets_;
  int64_t row_length_;
  View block_;
  float* spare_;
};

}  // namespace weft::ops::blockwise
