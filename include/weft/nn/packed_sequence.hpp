// Batches of sequences of different lengths.
#pragma once

#include "weft/tensor.hpp"

namespace weft::nn::utils::rnn {

/// The steps of the sequences, time by time, with the longest sequence first at each time.
class PackedSequence {
 public:
  /// Given only `sorted_indices`, it works out their inverse.
  explicit PackedSequence(Tensor data, Tensor batch_sizes, Tensor sorted_indices = {}, Tensor unsorted_indices = {});

  const Tensor& data() const { return data_; }
  /// How many sequences reach each time. They are int64, and on the CPU.
  const Tensor& batch_sizes() const { return batch_sizes_; }
  /// The sequences' places in the batch, longest first, and the inverse. Both are undefined if the batch was sorted.
  const Tensor& sorted_indices() const { return sorted_indices_; }
  const Tensor& unsorted_indices() const { return unsorted_indices_; }

  PackedSequence to(const TensorOptions& options) const;
  PackedSequence cpu() const { return to(kCPU); }
  PackedSequence cuda() const { return to(kCUDA); }
  PackedSequence pin_memory() const { return *this; }
  bool is_cuda() const { return data_.is_cuda(); }
  bool is_pinned() const { return data_.is_pinned(); }

 private:
  Tensor data_;
  Tensor batch_sizes_;
  Tensor sorted_indices_;
  Tensor unsorted_indices_;
};

/// An undefined one gives an undefined one.
Tensor invert_permutation(const Tensor& permutation);

/// `input` is [length, batch, ...], or with `batch_first`, [batch, length, ...]. `lengths` are read at the call.
PackedSequence pack_padded_sequence(const Tensor& input, const Tensor& lengths, bool batch_first = false,
                                    bool enforce_sorted = true);
/// The padded batch, in its first order, and the lengths.
std::tuple<Tensor, Tensor> pad_packed_sequence(const PackedSequence& sequence, bool batch_first = false,
                                               double padding_value = 0, optional<int64_t> total_length = nullopt);

/// `padding_side` is "right" or "left".
Tensor pad_sequence(TensorList sequences, bool batch_first = false, double padding_value = 0,
                    std::string_view padding_side = "right");
PackedSequence pack_sequence(TensorList sequences, bool enforce_sorted = true);

}  // namespace weft::nn::utils::rnn
