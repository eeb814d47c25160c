// Deals a data set's examples to the ranks.
#pragma once

#include "weft/data/samplers.hpp"

namespace weft::distributed {

/// In each epoch every rank draws the same permutation, from the seed and the epoch's number, and takes every
/// `world_size()`th example. The first few come again at the end, if that is needed to give all ranks equally many. So
/// the ranks' batches of a step make up the batch that one process would have.
class Sampler : public data::samplers::Sampler<> {
 public:
  explicit Sampler(size_t size, uint64_t seed = 0) : size_(size), seed_(seed) {}

  /// Starts the next epoch.
  void reset(optional<size_t> new_size = nullopt) override;
  optional<std::vector<size_t>> next(size_t batch_size) override;
  /// The number of the next epoch, from 0, for a run that resumes.
  void set_epoch(int64_t epoch) { epochs_begun_ = epoch; }

  /// The epoch and the place in it, which are the same on every rank. Another number of ranks may load them, and then
  /// repeats fewer examples than there are ranks.
  void save(serialize::OutputArchive& archive) const override;
  void load(serialize::InputArchive& archive) override;

 private:
  void deal();

  size_t size_;
  uint64_t seed_;
  int64_t epochs_begun_ = 0;
  std::vector<size_t> own_;  // Empty before the first epoch.
  size_t index_ = 0;
};

}  // namespace weft::distributed
