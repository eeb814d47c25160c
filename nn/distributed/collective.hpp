// A collective is an ordered external op that begins by making sure that the ranks agree.
#pragma once

#include "nn/distributed/agreement.hpp"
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
  Purpose purpose = Purpose::transfer;

  std::vector<Tensor> operator()(TensorList inputs) const;
};

// Returns once every rank has come to `place`. If any brings an error, they all throw it.
void meet(const std::string& place, const std::string& error = {});

// Every rank runs `work`, which calls no collective. If it throws on one, it does on all.
void on_every_rank(const std::string& place, const std::function<void()>& work);

// The mean over the ranks of a step's gradients.
Tensor average_of_gradients(const Tensor& gradients);

// Has an optimizer's step apply on every rank or on none.
weft::detail::Vote vote_on_step();

}  // namespace weft::distributed
