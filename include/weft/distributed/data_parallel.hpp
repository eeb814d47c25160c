// Data-parallel training: every rank has the whole model, and its own part of each batch.
#pragma once

#include <string>
#include <vector>

#include "weft/distributed/collectives.hpp"
#include "weft/nn/module.hpp"
#include "weft/serialize.hpp"

namespace weft::distributed {

class DataParallel {
 public:
  /// Gives every rank the parameters and buffers of rank 0.
  explicit DataParallel(const nn::Module& model) : DataParallel(model.parameters(), model.buffers()) {}
  explicit DataParallel(std::vector<Tensor> parameters, const std::vector<Tensor>& buffers = {});

  /// Call it between `backward()` and the optimizer's step. The gradients of one dtype and device are written into one
  /// buffer, and averaged by one call. A rank that has none for a parameter counts as zeros, unless all have none.
  void average_gradients() const;

 private:
  std::vector<Tensor> parameters_;
};

/// Every rank calls this, and rank 0 saves. They return once the file is in place, so any of them may then `load` it.
template <class Value>
void save(const Value& value, const std::string& path) {
  on_rank_zero([&] { weft::save(value, path); });
}

}  // namespace weft::distributed
