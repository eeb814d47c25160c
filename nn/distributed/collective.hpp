// A collective is an ordered external op that begins by making sure that the ranks agree.
#pragma once

#include "weft/external_op.hpp"

namespace weft::distributed {

struct Collective {
  std::string name{};
  std::vector<TensorSpec> outputs{};
  // What the ranks must have in common, in words. It throws if this rank's inputs are wrong.
  std::function<std::string(InputBuffers inputs)> describe{};
  // Runs on every rank or on none.
  std::function<void(InputBuffers inputs, OutputBuffers outputs)> transfer{};
  // From the outputs' gradients to the inputs'.
  std::function<std::vector<Tensor>(TensorList gradients)> gradient{};
  // Whether the ranks must also have made equally many calls before it.
  bool is_numbered = true;

  std::vector<Tensor> operator()(TensorList inputs) const;
};

// Returns once every rank has come to `place`. If any brings a fault, they all throw it.
void meet(const std::string& place, const std::string& fault = {});

}  // namespace weft::distributed
