// Data-parallel training: every rank has the whole model, and its own part of each batch.
#pragma once

#include <string>
#include <vector>

#include "weft/distributed/collectives.hpp"
#include "weft/nn/module.hpp"
#include "weft/serialize.hpp"

namespace weft::distributed {

class Replicas;

class DataParallel {
 public:
  /// Gives every rank the parameters and buffers of rank 0.
  explicit DataParallel(const nn::Module& model) : DataParallel(model.parameters(), model.buffers()) {}
  explicit DataParallel(std::vector<Tensor> parameters, const std::vector<Tensor>& buffers = {});

  /// Call it between `backward()` and the optimizer's step. The gradients of one dtype and device are written into one
  /// buffer, and averaged by one call. A rank that has none for a parameter counts as zeros, unless all have none.
  /// It runs at the call, and throws on every rank if one has given up this batch. The next step of each optimizer of
  /// these parameters is then taken by every rank or by none.
  void average_gradients() const;

 private:
  std::shared_ptr<Replicas> replicas_;
};

namespace detail {
void save_every_rank(const std::function<void(serialize::OutputArchive&)>& write, const std::string& path);
}  // namespace detail

/// Every rank calls this, and rank 0 writes one file. It has rank 0's tensors under their usual names, and whatever
/// differs on each other rank, such as an expert or a random stream. The ranks return once the file is in place, and
/// `weft::load` gives each its own.
template <class Value>
void save(const Value& value, const std::string& path) {
  detail::save_every_rank([&](serialize::OutputArchive& archive) { archive << value; }, path);
}

}  // namespace weft::distributed
