#include "weft/distributed/data_parallel.hpp"

#include <algorithm>

#include "nn/distributed/collective.hpp"
#include "nn/distributed/replicas.hpp"
#include "weft/core.hpp"

namespace weft::distributed {
namespace {

// A parameter that this rank has no gradient for, and the share of the ranks that have one.
struct Unused {
  Tensor parameter;
  Tensor share;
};

// Averages the gradients of parameters with one dtype and device, as one bucket. The bucket ends with a flag for each
// parameter, which says whether this rank has a gradient for it.
void average_bucket(const std::vector<Tensor>& parameters, std::vector<Unused>& unused) {
  std::vector<Tensor> pieces;
  std::vector<int64_t> sizes;
  std::vector<uint8_t> has_gradient;
  for (const Tensor& parameter : parameters) {
    const Tensor& gradient = parameter.grad();
    pieces.push_back((gradient.defined() ? gradient : zeros_like(parameter)).flatten());
    sizes.push_back(parameter.numel());
    has_gradient.push_back(gradient.defined() ? 1 : 0);
  }
  sizes.push_back(std::ssize(parameters));
  const Tensor flags = from_bytes(std::as_bytes(std::span(has_gradient)), {sizes.back()},
                                  dtype(kUInt8).device(parameters.front().device()));
  pieces.push_back(flags.to(parameters.front().dtype()));

  const std::vector<Tensor> means = average_of_gradients(cat(pieces)).split_with_sizes(sizes);
  for (size_t i = 0; i < parameters.size(); ++i) {
    parameters[i].mutable_grad() = means[i].view(parameters[i].sizes()).clone();
    if (has_gradient[i] == 0) unused.push_back({parameters[i], means.back()[static_cast<int64_t>(i)]});
  }
}

}  // namespace

DataParallel::DataParallel(std::vector<Tensor> parameters, const std::vector<Tensor>& buffers) {
  const NoGradGuard no_grad;
  std::vector<Tensor> distinct;
  for (Tensor& parameter : parameters) {
    const auto is_tied = [&](const Tensor& earlier) { return earlier.is_same(parameter); };
    if (std::ranges::none_of(distinct, is_tied)) distinct.push_back(std::move(parameter));
  }
  for (const Tensor& parameter : distinct) parameter.copy_(broadcast(parameter));
  replicas_ = Replicas::of(std::move(distinct));
  for (const Tensor& buffer : buffers) buffer.copy_(broadcast(buffer));
  end_step();
}

void DataParallel::average_gradients() const {
  const NoGradGuard no_grad;
  std::vector<std::vector<Tensor>> buckets;
  for (const Tensor& parameter : replicas_->parameters()) {
    if (!parameter.requires_grad()) continue;
    const auto bucket = std::ranges::find_if(buckets, [&](const std::vector<Tensor>& alike) {
      return alike.front().dtype() == parameter.dtype() && alike.front().device() == parameter.device();
    });
    (bucket == buckets.end() ? buckets.emplace_back() : *bucket).push_back(parameter);
  }
  std::vector<Unused> unused;
  const int64_t earlier = averagings();
  note_updates_by_hand(replicas_->updated_by_hand());
  // If it were left pending, a rank with no optimizer would learn only in its next step that this one had failed.
  try {
    for (const std::vector<Tensor>& alike : buckets) average_bucket(alike, unused);
    end_step();
  } catch (...) {
    // It may be this rank's own deferred error, which the others know nothing of.
    if (averagings() == earlier + std::ssize(buckets)) replicas_->note_averaged();
    throw;
  }
  replicas_->note_averaged();
  // Only after the last call, since a read may throw on this rank alone.
  for (const auto& [parameter, share] : unused) {
    if ((share == 0).item<bool>()) parameter.mutable_grad() = Tensor();
  }
}

}  // namespace weft::distributed
