// Shards a data set across the ranks, like PyTorch's DistributedSampler.
#pragma once

#include <memory>

#include "weft/data/samplers.hpp"

namespace weft::distributed {

/// In each epoch every rank draws the same permutation, from the seed and the epoch's number, and takes every
/// `world_size()`th example. The first few come again at the end, if that is needed to give all ranks equally many. So
/// the ranks' batches of a step make up the batch that one process would have.
///
/// Copies share their position, so saving or loading the sampler that a loader was made from affects the loader's too.
class Sampler : public data::samplers::Sampler<> {
 public:
  explicit Sampler(size_t size, uint64_t seed = 0);
  Sampler(const Sampler&) = default;
  /// Moving copies, so that a sampler which was moved into a loader can still be saved.
  Sampler(Sampler&& other) noexcept : state_(other.state_) {}  // NOLINT(performance-move-constructor-init)
  Sampler& operator=(const Sampler&) = default;
  ~Sampler() override = default;

  /// Starts the next epoch.
  void reset(optional<size_t> new_size = nullopt) override;
  optional<std::vector<size_t>> next(size_t batch_size) override;
  /// The number of the next epoch, from 0, for a run that resumes.
  void set_epoch(int64_t epoch);

  /// Saves the epoch and the position in it, which are the same on every rank. A job with another number of ranks may
  /// load them, and then repeats fewer examples than it has ranks. After loading a state that was saved during a
  /// loader's pass, the next pass finishes that one.
  void save(serialize::OutputArchive& archive) const override;
  void load(serialize::InputArchive& archive) override;

  /// A loader reports its progress through these, because with prefetching `next` runs ahead of the delivered batches.
  /// A pass lasts while its iterators hold the token that `begin_pass` returns.
  std::shared_ptr<void> begin_pass();
  void deliver(size_t batch_size);
  void end_pass();

 private:
  struct State;

  std::shared_ptr<State> state_;
};

}  // namespace weft::distributed
