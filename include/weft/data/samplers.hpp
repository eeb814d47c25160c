// Samplers choose the examples of each batch.
#pragma once

#include <vector>

#include "weft/tensor.hpp"

namespace weft::serialize {
class InputArchive;
class OutputArchive;
}  // namespace weft::serialize

namespace weft::data::samplers {

template <class BatchRequest = std::vector<size_t>>
class Sampler {
 public:
  using BatchRequestType = BatchRequest;

  virtual ~Sampler() = default;

  /// Starts an epoch, over a new number of examples if one is given.
  virtual void reset(optional<size_t> new_size) = 0;
  /// Nothing once the epoch is over. Its last batch may be short.
  virtual optional<BatchRequest> next(size_t batch_size) = 0;

  /// Saves the position in the epoch.
  virtual void save(serialize::OutputArchive& /*archive*/) const { fail("save: this sampler cannot be saved"); }
  virtual void load(serialize::InputArchive& /*archive*/) { fail("load: this sampler cannot be loaded"); }
};

class SequentialSampler : public Sampler<> {
 public:
  explicit SequentialSampler(size_t size) : size_(size) {}

  void reset(optional<size_t> new_size = nullopt) override;
  optional<std::vector<size_t>> next(size_t batch_size) override;
  void save(serialize::OutputArchive& archive) const override;
  void load(serialize::InputArchive& archive) override;
  /// How many examples it has given in this epoch.
  size_t index() const noexcept { return index_; }

 private:
  size_t size_;
  size_t index_ = 0;
};

/// Each epoch is a new permutation, drawn from the process's random stream.
class RandomSampler : public Sampler<> {
 public:
  /// `index_dtype` is a tuning hint.
  explicit RandomSampler(int64_t size, Dtype index_dtype = kInt64);

  void reset(optional<size_t> new_size = nullopt) override;
  optional<std::vector<size_t>> next(size_t batch_size) override;
  void save(serialize::OutputArchive& archive) const override;
  void load(serialize::InputArchive& archive) override;
  size_t index() const noexcept { return positions_.index(); }

 private:
  int64_t size_;
  mutable std::vector<size_t> order_;  // Empty until the first epoch or save, so that making a loader draws nothing.
  SequentialSampler positions_;
};

}  // namespace weft::data::samplers
