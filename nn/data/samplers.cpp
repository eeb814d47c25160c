#include "weft/data/samplers.hpp"

#include <numeric>

#include "weft/ops/creation.hpp"
#include "weft/random_state.hpp"
#include "weft/serialize/archive.hpp"

namespace weft::data::samplers {
namespace {

static_assert(sizeof(size_t) == sizeof(int64_t));

std::vector<size_t> indices_in(const Tensor& vector) {
  std::vector<size_t> indices(vector.numel());
  vector.copy_to(std::as_writable_bytes(std::span(indices)));
  return indices;
}

std::vector<size_t> shuffled(int64_t size) { return indices_in(randperm(size, kCPU)); }

}  // namespace

void SequentialSampler::reset(optional<size_t> new_size) {
  size_ = new_size.value_or(size_);
  index_ = 0;
}

optional<std::vector<size_t>> SequentialSampler::next(size_t batch_size) {
  if (index_ >= size_) return nullopt;
  std::vector<size_t> batch(std::min(batch_size, size_ - index_));
  std::iota(batch.begin(), batch.end(), index_);
  index_ += batch.size();
  return batch;
}

void SequentialSampler::save(serialize::OutputArchive& archive) const { archive.write("index", IValue(index_)); }

void SequentialSampler::load(serialize::InputArchive& archive) {
  archive.restore([&] {
    archive.put_back_on_failure(index_);
    if (const optional<int64_t> index = archive.take_integer("index")) index_ = static_cast<size_t>(*index);
  });
}

RandomSampler::RandomSampler(int64_t size, Dtype /*index_dtype*/) : size_(size), positions_(size) {
  WEFT_CHECK(size >= 0, "RandomSampler: the size must not be negative, but is ", size);
}

void RandomSampler::reset(optional<size_t> new_size) {
  if (new_size) size_ = static_cast<int64_t>(*new_size);
  order_ = shuffled(size_);
  positions_.reset(size_);
}

optional<std::vector<size_t>> RandomSampler::next(size_t batch_size) {
  if (order_.empty()) reset();
  optional<std::vector<size_t>> batch = positions_.next(batch_size);
  if (!batch) return nullopt;
  for (size_t& position : *batch) position = order_[position];
  return batch;
}

void RandomSampler::save(serialize::OutputArchive& archive) const {
  // The copy that is loaded must deal what this one will. Saving must not change any other draw.
  if (order_.empty()) {
    const RandomState state = get_rng_state();
    order_ = shuffled(size_);
    set_rng_state(state);
  }
  if (!order_.empty())
    archive.write("indices",
                  from_bytes(std::as_bytes(std::span(order_)), std::ssize(order_), dtype(kInt64).device(kCPU)));
  positions_.save(archive);
}

void RandomSampler::load(serialize::InputArchive& archive) {
  archive.restore([&] {
    positions_.load(archive);
    archive.put_back_on_failure(order_);
    order_.clear();
    if (positions_.index() == 0 && !archive.contains("indices")) return;
    const Tensor stored = archive.take("indices", IntArrayRef(size_));
    if (!stored.defined()) return;
    if (stored.dtype() != kInt64 || !std::get<0>(stored.cpu().sort()).equal(arange(size_, kCPU)))
      return archive.complain("indices", "it must be an int64 permutation");
    order_ = indices_in(stored);
  });
}

}  // namespace weft::data::samplers
