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

  /// Call this between `backward()` and the optimizer's step. Gradients of the same dtype and device share one bucket
  /// and one all-reduce. A gradient that is undefined on some ranks counts as zeros there, and stays undefined if no
  /// rank has it. The call runs immediately, and throws on every rank if any rank has abandoned this batch. The next
  /// step of each optimizer of these parameters is then applied on every rank or on none.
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
