#include "weft/distributed/sampler.hpp"

#include <algorithm>
#include <numeric>
#include <random>

#include "weft/distributed/collectives.hpp"
#include "weft/serialize/archive.hpp"

namespace weft::distributed {

void Sampler::deal() {
  std::vector<size_t> order(size_);
  std::iota(order.begin(), order.end(), 0);
  std::seed_seq seeds{seed_, seed_ >> 32, static_cast<uint64_t>(epochs_begun_)};
  std::ranges::shuffle(order, std::mt19937_64(seeds));
  const size_t ranks = world_size();
  own_.resize((size_ + ranks - 1) / ranks);
  for (size_t i = 0; i < own_.size(); ++i) own_[i] = order[((i * ranks) + rank()) % size_];
}

void Sampler::reset(optional<size_t> new_size) {
  size_ = new_size.value_or(size_);
  ++epochs_begun_;
  index_ = 0;
  deal();
}

optional<std::vector<size_t>> Sampler::next(size_t batch_size) {
  if (own_.empty()) reset();
  if (index_ >= own_.size()) return nullopt;
  const std::span batch = std::span(own_).subspan(index_, std::min(batch_size, own_.size() - index_));
  index_ += batch.size();
  return std::vector(batch.begin(), batch.end());
}

void Sampler::save(serialize::OutputArchive& archive) const {
  archive.write("epochs_begun", IValue(epochs_begun_));
  if (!own_.empty()) archive.write("dealt", IValue(index_ * world_size()));
}

void Sampler::load(serialize::InputArchive& archive) {
  archive.restore([&] {
    archive.put_back_on_failure(*this);
    epochs_begun_ = archive.take_integer("epochs_begun").value_or(0);
    own_.clear();
    if (!archive.contains("dealt")) return;
    index_ = static_cast<size_t>(archive.take_integer("dealt").value_or(0)) / world_size();
    deal();
  });
}

}  // namespace weft::distributed
