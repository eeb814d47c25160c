#include "weft/nn/adaptive_softmax.hpp"

#include <cmath>

#include "weft/core.hpp"

namespace weft::nn {

AdaptiveLogSoftmaxWithLossImpl::AdaptiveLogSoftmaxWithLossImpl(AdaptiveLogSoftmaxWithLossOptions softmax_options)
    : options(std::move(softmax_options)) {
  AdaptiveLogSoftmaxWithLossImpl::reset();
}

void AdaptiveLogSoftmaxWithLossImpl::reset() {
  cutoffs = options.cutoffs();
  cutoffs.push_back(options.n_classes());
  WEFT_CHECK(cutoffs.size() > 1 && cutoffs.front() > 0 &&
                 std::ranges::adjacent_find(cutoffs, std::greater_equal()) == cutoffs.end(),
             "AdaptiveLogSoftmaxWithLoss: the cutoffs must rise from above 0 to below ", options.n_classes(),
             ", but they are ", IntArrayRef(options.cutoffs()));
  WEFT_CHECK(options.div_value() > 0, "AdaptiveLogSoftmaxWithLoss: div_value must be positive, but it is ",
             options.div_value());
  shortlist_size = cutoffs.front();
  n_clusters = std::ssize(cutoffs) - 1;
  head_size = shortlist_size + n_clusters;
  head = register_module("head", Linear(LinearOptions(options.in_features(), head_size).bias(options.head_bias())));
  tail = register_module("tail", ModuleList());
  for (int64_t cluster = 0; cluster < n_clusters; ++cluster) {
    const auto width =
        static_cast<int64_t>(static_cast<double>(options.in_features()) / std::pow(options.div_value(), cluster + 1));
    tail->push_back(Sequential(Linear(LinearOptions(options.in_features(), width).bias(false)),
                               Linear(LinearOptions(width, cutoffs[cluster + 1] - cutoffs[cluster]).bias(false))));
  }
}

void AdaptiveLogSoftmaxWithLossImpl::reset_parameters() {
  apply([](Module& module) {
    if (auto* const linear = module.as<Linear>()) linear->reset_parameters();
  });
}

Tensor AdaptiveLogSoftmaxWithLossImpl::cluster_log_prob(int64_t cluster, const Tensor& input) const {
  return tail->at<SequentialImpl>(cluster).forward(input).log_softmax(-1);
}

// A cluster computes only the rows whose targets it holds. Their counts stay lazy, so every batch has the same plan.
ASMoutput AdaptiveLogSoftmaxWithLossImpl::forward(const Tensor& input, const Tensor& target) const {
  const auto scope = forward_scope();
  WEFT_CHECK(target.dim() <= 1 && input.dim() == target.dim() + 1 && atleast_2d(input).size(0) == target.numel(),
             "AdaptiveLogSoftmaxWithLoss: needs shapes [N, F] and [N], with or without N, but got ", input.sizes(),
             " and ", target.sizes());
  const Tensor rows = atleast_2d(input);
  const Tensor classes = atleast_1d(target);
  WEFT_CHECK(((classes >= 0) & (classes < options.n_classes())).all().item<bool>(),
             "AdaptiveLogSoftmaxWithLoss: a target is not from 0 to ", options.n_classes() - 1);
  Tensor in_head = classes;
  Tensor output = rows.new_zeros({rows.size(0)});
  for (int64_t cluster = 0; cluster < n_clusters; ++cluster) {
    const int64_t first = cutoffs[cluster];
    const int64_t count = cutoffs[cluster + 1] - first;
    const Tensor is_member = (classes >= first) & (classes < first + count);
    const Tensor within = (classes.index({is_member}) - first).clamp(0, count - 1).unsqueeze(1);
    const Tensor scores = cluster_log_prob(cluster, rows.index({is_member})).gather(1, within).squeeze(1);
    output = output.masked_scatter(is_member, scores.to(output.dtype()));
    in_head = in_head.masked_fill(is_member, shortlist_size + cluster);
  }
  output = (output + head->forward(rows).log_softmax(1).gather(1, in_head.unsqueeze(1)).squeeze(1)).view_as(target);
  return {.output = output, .loss = -output.detach().mean().item<double>()};
}

Tensor AdaptiveLogSoftmaxWithLossImpl::log_prob(const Tensor& input) const {
  const auto scope = forward_scope();
  const Tensor of_head = head->forward(input).log_softmax(-1);
  std::vector<Tensor> parts{of_head.narrow(-1, 0, shortlist_size)};
  for (int64_t cluster = 0; cluster < n_clusters; ++cluster)
    parts.push_back(cluster_log_prob(cluster, input) + of_head.narrow(-1, shortlist_size + cluster, 1));
  return cat(parts, -1);
}

void AdaptiveLogSoftmaxWithLossImpl::pretty_print(std::ostream& stream) const {
  stream << detail::printed_namespace << "::nn::AdaptiveLogSoftmaxWithLoss";
}

}  // namespace weft::nn
