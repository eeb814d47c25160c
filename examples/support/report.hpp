// What the examples measure and print, before, during and after training.
#pragma once

#include <functional>
#include <vector>
#include <weft/weft.hpp>

#include "examples/support/flags.hpp"

namespace examples {

using Dataset = weft::data::datasets::MNIST;
/// From images to logits.
using Classifier = std::function<weft::Tensor(const weft::Tensor& images)>;

/// Prints the model, the data, and how weft will run. Throws if either set is empty.
void print_setup(const weft::nn::Module& model, const Dataset& train_set, const Dataset& test_set);

/// The share of `images` whose largest logit is at their label.
double accuracy(const Classifier& model, const Dataset& images);

/// Prints what weft has built so far. Then compares `train_step`, which trains on the images at the given indices and
/// reads the loss, fused and eager. That leaves `state` as it is.
void print_summary(const std::function<float(const weft::Tensor& indices)>& train_step,
                   std::vector<weft::StepState> state, int64_t samples, const Flags& flags);

/// If `--graph` names a file, saves there the forward and backward pass of `model` on one batch.
void save_graph(const Flags& flags, weft::nn::Module& model, const Classifier& classify, const Dataset& images);

}  // namespace examples
