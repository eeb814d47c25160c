#include "weft/nn/packed_sequence.hpp"

#include <algorithm>
#include <numeric>

#include "nn/modules/packing.hpp"
#include "weft/ops/creation.hpp"

namespace weft::nn {
namespace {

using Counts = std::vector<int64_t>;

Counts counts_in(const Tensor& vector) {
  WEFT_CHECK(vector.dim() == 1 && vector.numel() > 0 && isIntegralType(vector.dtype(), false),
             "PackedSequence: lengths and batch sizes are vectors of integers, but got ", dtype_name(vector.dtype()),
             vector.sizes());
  Counts counts(vector.numel());
  vector.to(kInt64).copy_to(std::as_writable_bytes(std::span(counts)));
  WEFT_CHECK(std::ranges::min(counts) > 0, "PackedSequence: lengths and batch sizes must be positive, but got ",
             IntArrayRef(counts));
  return counts;
}

// Lengths and batch sizes are each other's conjugate partition: element i of one counts those of the other above i.
Counts conjugate(const Counts& counts) {
  Counts result(counts.front());
  for (const int64_t count : counts) ++result[count - 1];
  std::partial_sum(result.rbegin(), result.rend(), result.rbegin());
  return result;
}

Tensor on_host(const Counts& counts) { return tensor(counts, TensorOptions(kInt64).device(kCPU)); }
Tensor rows_at(const Tensor& rows, const Counts& positions) {
  return rows.index_select(0, tensor(positions, rows.options().dtype(kInt64)));
}

}  // namespace

namespace detail {

Packing::Packing(const utils::rnn::PackedSequence& sequence) : batch_sizes_(counts_in(sequence.batch_sizes())) {
  const int64_t rows = sequence.data().size(0);
  WEFT_CHECK(std::ranges::is_sorted(batch_sizes_, std::greater()) && batch_sizes_.front() <= rows &&
                 std::reduce(batch_sizes_.begin(), batch_sizes_.end()) == rows,
             "PackedSequence: the batch sizes must not rise, and must add up to ", rows, ", but they are ",
             IntArrayRef(batch_sizes_));
  lengths_ = conjugate(batch_sizes_);
}

Packing::Packing(Counts lengths) : lengths_(std::move(lengths)), batch_sizes_(conjugate(lengths_)) {}

Counts Packing::positions(bool is_reversed) const {
  Counts all;
  for (int64_t time = 0; time < std::ssize(batch_sizes_); ++time) {
    for (int64_t member = 0; member < batch_sizes_[time]; ++member)
      all.push_back(((is_reversed ? lengths_[member] - 1 - time : time) * std::ssize(lengths_)) + member);
  }
  return all;
}

Tensor Packing::padded(const Tensor& rows, const Tensor& filler, bool is_reversed) const {
  Counts sources(batch_sizes_.size() * lengths_.size(), rows.size(0));
  for (int64_t row = 0; const int64_t position : positions(is_reversed)) sources[position] = row++;
  const Tensor with_filler = cat({rows, filler.expand_as(rows.narrow(0, 0, 1))});
  return rows_at(with_filler, sources).unflatten(0, {std::ssize(batch_sizes_), std::ssize(lengths_)});
}

Tensor Packing::packed(const Tensor& batch, bool is_reversed) const {
  return rows_at(batch.flatten(0, 1), positions(is_reversed));
}

Tensor Packing::last_steps(const Tensor& batch) const {
  Counts ends;
  for (const int64_t length : lengths_) ends.push_back(((length - 1) * std::ssize(lengths_)) + std::ssize(ends));
  return rows_at(batch.flatten(0, 1), ends);
}

}  // namespace detail

namespace utils::rnn {

PackedSequence::PackedSequence(Tensor data, Tensor batch_sizes, Tensor sorted_indices, Tensor unsorted_indices)
    : data_(std::move(data)),
      batch_sizes_(std::move(batch_sizes)),
      sorted_indices_(std::move(sorted_indices)),
      unsorted_indices_(unsorted_indices.defined() ? std::move(unsorted_indices)
                                                   : invert_permutation(sorted_indices_)) {
  WEFT_CHECK(batch_sizes_.is_cpu(), "PackedSequence: the batch sizes must be on the CPU");
}

PackedSequence PackedSequence::to(const TensorOptions& options) const {
  const Tensor moved = data_.to(options);
  const auto beside = [&](const Tensor& indices) { return indices.defined() ? indices.to(moved.device()) : indices; };
  return PackedSequence(moved, batch_sizes_, beside(sorted_indices_), beside(unsorted_indices_));
}

Tensor invert_permutation(const Tensor& permutation) {
  return permutation.defined() ? permutation.argsort() : permutation;
}

PackedSequence pack_padded_sequence(const Tensor& input, const Tensor& lengths, bool batch_first, bool enforce_sorted) {
  const char* const op = "pack_padded_sequence";
  WEFT_CHECK(input.dim() >= 2, op, ": needs 2 dims or more, but the shape is ", input.sizes());
  Tensor batch = batch_first ? input.transpose(0, 1) : input;
  Counts counts = counts_in(lengths);
  WEFT_CHECK(std::ssize(counts) == batch.size(1) && std::ranges::max(counts) <= batch.size(0), op, ": the lengths ",
             IntArrayRef(counts), " do not suit shape ", input.sizes());
  Tensor order;
  if (enforce_sorted) {
    WEFT_CHECK(std::ranges::is_sorted(counts, std::greater()), op, ": the lengths ", IntArrayRef(counts),
               " must not rise; pass enforce_sorted = false to have them sorted");
  } else {
    order = on_host(counts).argsort(0, /*descending=*/true).to(input.device());
    batch = batch.index_select(1, order);
    std::ranges::sort(counts, std::greater());
  }
  const detail::Packing packing(std::move(counts));
  return PackedSequence(packing.packed(batch), on_host(packing.batch_sizes()), order);
}

std::tuple<Tensor, Tensor> pad_packed_sequence(const PackedSequence& sequence, bool batch_first, double padding_value,
                                               optional<int64_t> total_length) {
  const detail::Packing packing(sequence);
  const int64_t longest = packing.lengths().front();
  WEFT_CHECK(total_length.value_or(longest) >= longest, "pad_packed_sequence: total_length is ",
             total_length.value_or(0), ", but a sequence has ", longest, " steps");
  Tensor batch = packing.padded(sequence.data(), sequence.data().new_full({}, padding_value));
  std::vector<int64_t> widths(2 * batch.dim());
  widths.back() = total_length.value_or(longest) - longest;
  batch = constant_pad_nd(batch, widths, padding_value);
  Tensor lengths = on_host(packing.lengths());
  if (const Tensor& order = sequence.unsorted_indices(); order.defined()) {
    batch = batch.index_select(1, order);
    lengths = lengths.index_select(0, order.cpu());
  }
  return {batch_first ? batch.transpose(0, 1).contiguous() : batch, lengths};
}

Tensor pad_sequence(TensorList sequences, bool batch_first, double padding_value, std::string_view padding_side) {
  WEFT_CHECK(!sequences.empty(), "pad_sequence: the list of sequences is empty");
  WEFT_CHECK(padding_side == "right" || padding_side == "left",
             "pad_sequence: padding_side must be right or left, but it is ", padding_side);
  int64_t longest = 0;
  for (const Tensor& sequence : sequences) longest = std::max(longest, sequence.size(0));
  std::vector<int64_t> shape = sequences.front().sizes().vec();
  shape.front() = std::ssize(sequences);
  shape.insert(shape.begin() + (batch_first ? 1 : 0), longest);
  // Writes, and not a stack of padded pieces, which would need a plan for each set of lengths.
  Tensor batch = sequences.front().new_full(shape, padding_value);
  for (int64_t member = 0; const Tensor& sequence : sequences) {
    const int64_t length = sequence.size(0);
    batch.select(batch_first ? 0 : 1, member++)
        .narrow(0, padding_side == "left" ? longest - length : 0, length)
        .copy_(sequence);
  }
  return batch;
}

PackedSequence pack_sequence(TensorList sequences, bool enforce_sorted) {
  Counts lengths;
  for (const Tensor& sequence : sequences) lengths.push_back(sequence.size(0));
  return pack_padded_sequence(pad_sequence(sequences), on_host(lengths), /*batch_first=*/false, enforce_sorted);
}

}  // namespace utils::rnn
}  // namespace weft::nn
