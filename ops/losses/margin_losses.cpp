// Margin losses, and Poisson's.
#include <numbers>

#include "ops/composite.hpp"
#include "ops/losses.hpp"
#include "runtime/tensor/value_checks.hpp"

namespace weft {
namespace {

using runtime::common_floating_dtype;
using runtime::in_compute_dtype;

Tensor combined(const char* op, const Tensor& losses, int64_t reduction, ScalarType dtype) {
  if (reduction == Reduction::None) return losses.to(dtype);
  return wrap(cast(runtime::combine_evenly(op, reduction, read(losses)), dtype));
}

// Each term counts where its mask holds.
Tensor masked_sum(const Tensor& is_first, const Tensor& first, const Tensor& is_second, const Tensor& second) {
  return where(is_first, first, 0) + where(is_second, second, 0);
}

// The scores as [N, C].
Tensor rows_of_scores(const char* op, const Tensor& input) {
  runtime::check_floating(op, input.dtype());
  WEFT_CHECK(input.dim() <= 2 && atleast_2d(input).size(1) > 0, op,
             ": the input must be [N, C] or [C], but its shape is ", input.sizes());
  return in_compute_dtype(atleast_2d(input));
}

Tensor checked_classes(const char* op, const Tensor& target, int64_t lowest, int64_t classes) {
  WEFT_CHECK(target.dtype() == kInt64, op, ": the target must be int64, but it is ", dtype_name(target.dtype()));
  return wrap(runtime::checked_integers(target, {.lowest = lowest, .highest = classes - 1},
                                        {.op = op, .text = "a target is not one of the classes"}));
}

}  // namespace

Tensor native::soft_margin_loss(const Tensor& input, const Tensor& target, int64_t reduction) {
  const char* const op = "soft_margin_loss";
  const ScalarType dtype = common_floating_dtype(op, input, target);
  return combined(op, -weft::log_sigmoid(in_compute_dtype(input) * target), reduction, dtype);
}

Tensor native::hinge_embedding_loss(const Tensor& input, const Tensor& target, double margin, int64_t reduction) {
  const char* const op = "hinge_embedding_loss";
  common_floating_dtype(op, input, target);
  const Tensor x = in_compute_dtype(input);
  return combined(op, masked_sum(target != -1, x, target != 1, (margin - x).clamp_min(0)), reduction, input.dtype());
}

Tensor native::margin_ranking_loss(const Tensor& input1, const Tensor& input2, const Tensor& target, double margin,
                                   int64_t reduction) {
  const char* const op = "margin_ranking_loss";
  WEFT_CHECK(input1.dim() == input2.dim() && input1.dim() == target.dim(), op, ": the shapes ", input1.sizes(), ", ",
             input2.sizes(), " and ", target.sizes(), " must have one rank");
  const ScalarType dtype =
      promoteTypes(common_floating_dtype(op, input1, input2), common_floating_dtype(op, input1, target));
  const Tensor lead = in_compute_dtype(input1) - in_compute_dtype(input2);
  return combined(op, (margin - (target * lead)).clamp_min(0), reduction, dtype);
}

Tensor native::cosine_embedding_loss(const Tensor& input1, const Tensor& input2, const Tensor& target, double margin,
                                     int64_t reduction) {
  const char* const op = "cosine_embedding_loss";
  WEFT_CHECK(target.dim() <= 1 && input1.dim() == target.dim() + 1 && input2.dim() == input1.dim(), op,
             ": needs shapes [N, D], [N, D] and [N], with or without N, but got ", input1.sizes(), ", ", input2.sizes(),
             " and ", target.sizes());
  const ScalarType dtype = common_floating_dtype(op, input1, input2);
  const Tensor a = in_compute_dtype(input1);
  const Tensor b = in_compute_dtype(input2);
  const auto squared_norm = [](const Tensor& rows) { return rows.square().sum(-1) + 1e-12; };
  const Tensor cosine = (a * b).sum(-1) / (squared_norm(a) * squared_norm(b)).sqrt();
  return combined(op, masked_sum(target == 1, 1 - cosine, target == -1, (cosine - margin).clamp_min(0)), reduction,
                  dtype);
}

Tensor native::triplet_margin_loss(const Tensor& anchor, const Tensor& positive, const Tensor& negative, double margin,
                                   double p, double eps, bool swap, int64_t reduction) {
  const char* const op = "triplet_margin_loss";
  WEFT_CHECK(anchor.dim() == positive.dim() && anchor.dim() == negative.dim(), op, ": the shapes ", anchor.sizes(),
             ", ", positive.sizes(), " and ", negative.sizes(), " must have one rank");
  const ScalarType dtype =
      promoteTypes(common_floating_dtype(op, anchor, positive), common_floating_dtype(op, anchor, negative));
  const auto distance = [&](const Tensor& a, const Tensor& b) {
    return weft::pairwise_distance(in_compute_dtype(a), in_compute_dtype(b), p, eps);
  };
  const Tensor apart =
      swap ? distance(anchor, negative).minimum(distance(positive, negative)) : distance(anchor, negative);
  return combined(op, (margin + distance(anchor, positive) - apart).clamp_min(0), reduction, dtype);
}

Tensor native::multi_margin_loss(const Tensor& input, const Tensor& target, const Scalar& p, const Scalar& margin,
                                 const optional<Tensor>& weight, int64_t reduction) {
  const char* const op = "multi_margin_loss";
  const Tensor scores = rows_of_scores(op, input);
  const int64_t classes = scores.size(1);
  WEFT_CHECK(p.toDouble() == 1 || p.toDouble() == 2, op, ": p must be 1 or 2, but it is ", p);
  WEFT_CHECK(target.dim() <= 1 && target.numel() == scores.size(0), op, ": an input of shape ", input.sizes(),
             " does not suit a target of shape ", target.sizes());
  const Tensor labels = checked_classes(op, target, 0, classes).view({-1, 1});
  const Tensor excess = margin - scores.gather(1, labels) + scores;
  const Tensor hinges = weft::where((excess > 0) & (weft::arange(classes, labels.options()) != labels), excess, 0);
  Tensor losses = (p.toDouble() == 2 ? hinges.square() : hinges).mean(1);
  if (runtime::is_given(weight)) {
    WEFT_CHECK(weight->dim() <= 1 && weight->numel() == classes, op, ": there are ", classes,
               " classes, but the weight has shape ", weight->sizes());
    losses = losses * weight->detach().take(labels.squeeze(1));
  }
  return combined(op, losses.view_as(target), reduction, input.dtype());
}

Tensor native::multilabel_margin_loss(const Tensor& input, const Tensor& target, int64_t reduction) {
  const char* const op = "multilabel_margin_loss";
  const Tensor scores = rows_of_scores(op, input);
  WEFT_CHECK(target.sizes() == input.sizes(), op, ": the input has shape ", input.sizes(), ", but the target has ",
             target.sizes());
  const Tensor entries = checked_classes(op, target, -1, scores.size(1)).view_as(scores);
  const Tensor is_listed = (entries < 0).cumsum(1) == 0;
  const Tensor labels = entries.clamp(0, scores.size(1) - 1);
  const Tensor is_other = weft::zeros_like(labels).scatter_add(1, labels, is_listed.to(kInt64)) == 0;
  // [N, labels, classes].
  const Tensor excess = 1 - scores.gather(1, labels).unsqueeze(2) + scores.unsqueeze(1);
  const Tensor hinges = weft::where((excess > 0) & is_listed.unsqueeze(2) & is_other.unsqueeze(1), excess, 0);
  const Tensor losses = hinges.sum({1, 2}) / scores.size(1);
  return combined(op, input.dim() == 2 ? losses : losses.squeeze(0), reduction, input.dtype());
}

Tensor native::poisson_nll_loss(const Tensor& input, const Tensor& target, bool log_input, bool full, double eps,
                                int64_t reduction) {
  const char* const op = "poisson_nll_loss";
  const ScalarType dtype = common_floating_dtype(op, input, target);
  const Tensor x = in_compute_dtype(input.to(dtype));
  const Tensor counts = in_compute_dtype(target.to(dtype));
  Tensor losses = log_input ? x.exp() - (counts * x) : x - (counts * (x + eps).log());
  if (full) {
    const Tensor is_small = counts <= 1;
    const Tensor n = counts.masked_fill(is_small, 1);
    losses = losses + ((n * n.log()) - n + ((n * (2 * std::numbers::pi)).log() * 0.5)).masked_fill(is_small, 0);
  }
  return combined(op, losses, reduction, dtype);
}

}  // namespace weft
