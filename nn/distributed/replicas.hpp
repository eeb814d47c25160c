// Keeps a model's replicas equal from one averaging of its gradients to the next. An optimizer's step on them is put
// to a vote. An update by hand cannot be, so the ranks compare afterwards how many parameters they have written.
#pragma once

#include <memory>
#include <vector>

#include "weft/tensor.hpp"

namespace weft::distributed {

class Replicas {
 public:
  static std::shared_ptr<Replicas> of(std::vector<Tensor> parameters);

  const std::vector<Tensor>& parameters() const { return parameters_; }

  void note_averaged();
  // Since then, and not by an optimizer.
  int64_t updated_by_hand() const;
  // Whether these are the averaged gradients of some parameters that no optimizer has stepped since.
  bool claim_for_step(TensorList gradients);

 private:
  struct Averaged {
    int64_t version = 0;
    bool awaits_step = true;
  };

  std::vector<Tensor> parameters_;
  std::vector<Averaged> averaged_;  // By parameter. Empty before the first averaging.
};

}  // namespace weft::distributed
