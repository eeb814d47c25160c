// Instance norm, which is group norm with one channel in each group.
#include "ops/composite.hpp"
#include "weft/autograd.hpp"
#include "weft/ops/normalization.hpp"

namespace weft {

Tensor instance_norm(const Tensor& input, const optional<Tensor>& weight, const optional<Tensor>& bias,
                     const optional<Tensor>& running_mean, const optional<Tensor>& running_var, bool use_input_stats,
                     double momentum, double eps, bool /*cudnn_enabled*/) {
  const char* const op = "instance_norm";
  const trace::OpScope scope(op);
  runtime::check_floating(op, input.dtype());
  WEFT_CHECK(input.dim() >= 2, op, ": needs 2 dims or more, but the shape is ", input.sizes());
  for (const optional<Tensor>& each : {weight, bias, running_mean, running_var}) {
    WEFT_CHECK(!runtime::is_given(each) || each->numel() == input.size(1), op, ": there are ", input.size(1),
               " channels, but a parameter or a statistic has shape ", each.value_or(input).sizes());
  }
  if (!use_input_stats) {
    WEFT_CHECK(runtime::is_given(running_mean) && runtime::is_given(running_var), op,
               ": without use_input_stats, running_mean and running_var must be given");
    return runtime::as_row_major(
        batch_norm(input, weight, bias, running_mean, running_var, false, momentum, eps, false));
  }
  Tensor result = runtime::as_row_major(group_norm(input, input.size(1), weight, bias, eps));
  if (!runtime::is_given(running_mean) && !runtime::is_given(running_var)) return result;
  const NoGradGuard no_grad;
  const auto [variances, means] = var_mean(runtime::in_compute_dtype(input).unsqueeze(-1).flatten(2), 2);
  if (runtime::is_given(running_mean)) running_mean->lerp_(means.mean(0).to(running_mean->dtype()), momentum);
  if (runtime::is_given(running_var)) running_var->lerp_(variances.mean(0).to(running_var->dtype()), momentum);
  return result;
}

}  // namespace weft
