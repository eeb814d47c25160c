// Where the rows of a packed sequence lie in a padded batch, and the other way round.
#pragma once

#include <vector>

#include "weft/nn/packed_sequence.hpp"

namespace weft::nn::detail {

class Packing {
 public:
  // Throws unless the batch sizes suit the data.
  explicit Packing(const utils::rnn::PackedSequence& sequence);
  // From the lengths of the sequences, longest first.
  explicit Packing(std::vector<int64_t> lengths);

  const std::vector<int64_t>& lengths() const { return lengths_; }
  const std::vector<int64_t>& batch_sizes() const { return batch_sizes_; }

  // The rows as [length, batch, ...], with `filler` as the padding. `is_reversed` turns each sequence round within its
  // own length.
  Tensor padded(const Tensor& rows, const Tensor& filler, bool is_reversed = false) const;
  // The inverse. It passes over any steps beyond the longest sequence.
  Tensor packed(const Tensor& batch, bool is_reversed = false) const;
  // The last step of each sequence of a padded batch.
  Tensor last_steps(const Tensor& batch) const;

 private:
  // For each packed row, its position among the padded batch's.
  std::vector<int64_t> positions(bool is_reversed) const;

  std::vector<int64_t> lengths_;
  std::vector<int64_t> batch_sizes_;
};

}  // namespace weft::nn::detail
