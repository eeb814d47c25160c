// Applies autocast to an op's arguments. Only the op that the user called is cast, and not those that it calls.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>
#include <vector>

#include "trace/provenance.hpp"
#include "weft/tensor.hpp"

namespace weft::autocast {

enum class Policy : uint8_t {
  none,
  lower,    // To the autocast dtype.
  float32,  // Unless the call names a dtype.
  widest,   // To float32 if any argument is that.
};

constexpr bool is_among(std::string_view op, std::initializer_list<std::string_view> ops) {
  return std::ranges::find(ops, op) != ops.end();
}

// PyTorch's lists.
constexpr Policy policy_of(std::string_view op, DeviceType device) {
  if (is_among(op, {"linalg_vecdot", "addbmm", "addmm", "baddbmm", "bmm", "conv1d", "conv2d", "conv3d",
                    "conv_transpose1d", "conv_transpose2d", "conv_transpose3d", "einsum", "linear", "matmul", "mm",
                    "prelu", "scaled_dot_product_attention"}))
    return Policy::lower;
  if (is_among(op, {"binary_cross_entropy",
                    "binary_cross_entropy_with_logits",
                    "cross_entropy_loss",
                    "huber_loss",
                    "kl_div",
                    "l1_loss",
                    "mse_loss",
                    "nll_loss",
                    "nll_loss_nd",
                    "prod",
                    "smooth_l1_loss",
                    "cdist",
                    "cosine_embedding_loss",
                    "hinge_embedding_loss",
                    "margin_ranking_loss",
                    "multi_margin_loss",
                    "multilabel_margin_loss",
                    "nll_loss2d",
                    "poisson_nll_loss",
                    "soft_margin_loss",
                    "triplet_margin_loss"}))
    return Policy::float32;
  if (device == kCPU) {
    if (is_among(op, {"cholesky",
                      "cholesky_inverse",
                      "cholesky_solve",
                      "geqrf",
                      "inverse",
                      "linalg_cholesky",
                      "linalg_cholesky_ex",
                      "linalg_cond",
                      "linalg_eig",
                      "linalg_eigh",
                      "linalg_eigvals",
                      "linalg_eigvalsh",
                      "linalg_householder_product",
                      "linalg_inv",
                      "linalg_inv_ex",
                      "linalg_lstsq",
                      "linalg_matrix_rank",
                      "linalg_qr",
                      "linalg_solve",
                      "linalg_svd",
                      "linalg_svdvals",
                      "linalg_tensorinv",
                      "linalg_tensorsolve",
                      "lu_solve",
                      "orgqr",
                      "ormqr",
                      "pinverse",
                      "qr",
                      "svd",
                      "triangular_solve"}))
      return Policy::float32;
    if (op.starts_with("fft_") && !op.ends_with("freq") && !op.ends_with("shift")) return Policy::float32;
    if (is_among(op, {"adaptive_avg_pool3d",
                      "adaptive_max_pool3d",
                      "avg_pool3d",
                      "ctc_loss",
                      "fractional_max_pool2d",
                      "fractional_max_pool3d",
                      "grid_sampler",
                      "max_pool3d",
                      "max_unpool2d",
                      "max_unpool3d",
                      "pad",
                      "quantile",
                      "reflection_pad1d",
                      "reflection_pad2d",
                      "replication_pad1d",
                      "replication_pad2d",
                      "replication_pad3d",
                      "trace",
                      "nanquantile",
                      "stft",
                      "polar",
                      "view_as_complex"}))
      return Policy::float32;
    return op == "index_copy" ? Policy::widest : Policy::none;
  }
  if (is_among(op, {"addmv", "addr", "mv"})) return Policy::lower;
  if (is_among(op, {"acos",       "asin",        "cosh",
                    "cumsum",     "exp",         "expm1",
                    "group_norm", "interpolate", "layer_norm",
                    "log",        "log10",       "log1p",
                    "log2",       "log_softmax", "logsumexp",
                    "norm",       "pow",         "reciprocal",
                    "rms_norm",   "rsqrt",       "sinh",
                    "softmax",    "softplus",    "square",
                    "sum",        "tan",         "cosine_similarity",
                    "cumprod",    "dist",        "erfinv",
                    "pdist",      "renorm"}))
    return Policy::float32;
  return is_among(op, {"addcdiv", "addcmul", "atan2", "bilinear", "cross", "dot", "grid_sampler", "index_put",
                       "scatter_add", "tensordot"})
             ? Policy::widest
             : Policy::none;
}

constexpr bool has_policy(std::string_view op) {
  return policy_of(op, kCPU) != Policy::none || policy_of(op, kCUDA) != Policy::none;
}

// By DeviceType.
inline thread_local constinit std::array<bool, 2> enabled_devices{};

// Whether an op that is called now goes through call().
inline bool applies() { return (enabled_devices[0] || enabled_devices[1]) && trace::current_caller.op == nullptr; }

// The casts for one call. Every argument is first shown to note(), and then passed through operator().
class Casts {
 public:
  explicit Casts(std::string_view op) : op_(op) {}

  void note(const Tensor& tensor);
  void note(const Operand& operand) {
    if (operand.tensor() != nullptr) note(*operand.tensor());
  }
  void note(const optional<ScalarType>& dtype) { is_exempt_ = is_exempt_ || dtype.has_value(); }
  void note(std::string_view text);
  void note(const auto& /*other*/) {}

  // An Operand only borrows its tensor, so this holds the cast one.
  struct CastOperand {
    const Operand& given;
    Tensor cast;
    operator Operand() const { return cast.defined() ? Operand(cast) : given; }
  };

  Tensor operator()(const Tensor& tensor) const;
  optional<Tensor> operator()(const optional<Tensor>& tensor) const {
    return tensor ? optional<Tensor>((*this)(*tensor)) : tensor;
  }
  std::vector<Tensor> operator()(TensorList tensors) const;
  CastOperand operator()(const Operand& operand) const {
    return {.given = operand, .cast = operand.tensor() != nullptr ? (*this)(*operand.tensor()) : Tensor()};
  }
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): the argument outlives the call that it is passed on to.
  const auto& operator()(const auto& other) const { return other; }

 private:
  std::string_view op_;
  bool is_exempt_ = false;
  bool is_exempt_on_cpu_ = false;
  bool has_float32_ = false;
};

// Calls `op`, which is named `name`, with its arguments cast.
template <class Result, class Op, class... Arguments>
Result call(const char* name, const Op& op, const Arguments&... arguments) {
  const trace::OpScope scope(name);
  Casts casts(name);
  (casts.note(arguments), ...);
  return op(casts(arguments)...);
}

}  // namespace weft::autocast

// For the start of a public op, which is then called again with its arguments cast. `callee` names it or its
// definition.
#define WEFT_AUTOCAST(Result, name, callee, ...)                                                           \
  if constexpr (autocast::has_policy(name)) {                                                              \
    if (autocast::applies()) [[unlikely]]                                                                  \
      return autocast::call<Result>(                                                                       \
          name, [](const auto&... cast) -> Result { return callee(cast...); } __VA_OPT__(, ) __VA_ARGS__); \
  }
