// What the examples measure and print, before, during and after training.
#pragma once

#include <functional>
#include <weft/weft.hpp>

namespace examples {

using Dataset = weft::data::datasets::MNIST;

/// Prints the model, the data, and how weft will run. Throws if either set is empty.
void print_setup(const weft::nn::Module& model, const Dataset& train_set, const Dataset& test_set);

/// The share of `images` whose largest logit is at their label.
double accuracy(const std::function<weft::Tensor(const weft::Tensor& images)>& model, const Dataset& images);

/// Prints what weft has built so far. Then times `train_step`, which trains on the images at the given indices and
/// reads the loss, both fused and eager.
void print_summary(const std::function<float(const weft::Tensor& indices)>& train_step, int64_t samples,
                   int64_t batch_size);

}  // namespace examples
