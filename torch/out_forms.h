// The `_out` forms of factories, of pools, and of ops with over two results. weft/ops/schema.hpp lists the others.
#pragma once

#include <tuple>

#include "functions.h"

namespace torch {

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names.

// The leading parameters are spelled out, since a template cannot deduce a list in braces.
#define WEFT_FACTORY_OUT(name, ...)                                                                      \
  Tensor& name##_out(Tensor& out, WEFT_DEFINED(__VA_ARGS__), const auto&... rest) {                      \
    weft::detail::store_outs(#name "_out", out, name(WEFT_PASSED(__VA_ARGS__), rest..., out.options())); \
    return out;                                                                                          \
  }
WEFT_FACTORY_OUT(zeros, (IntArrayRef, shape))
WEFT_FACTORY_OUT(ones, (IntArrayRef, shape))
WEFT_FACTORY_OUT(full, (IntArrayRef, shape))
WEFT_FACTORY_OUT(rand, (IntArrayRef, shape))
WEFT_FACTORY_OUT(randn, (IntArrayRef, shape))
WEFT_FACTORY_OUT(randint, (int64_t, high), (IntArrayRef, shape))
WEFT_FACTORY_OUT(randint, (int64_t, low), (int64_t, high), (IntArrayRef, shape))
WEFT_FACTORY_OUT(randperm, (int64_t, n))
WEFT_FACTORY_OUT(eye, (int64_t, rows))
WEFT_FACTORY_OUT(arange, (const Scalar&, first))
WEFT_FACTORY_OUT(range, (const Scalar&, start))
WEFT_FACTORY_OUT(linspace, (const auto&, start))
#undef WEFT_FACTORY_OUT

#define WEFT_OUT(name, call, ...)                                      \
  inline Tensor& name##_out(Tensor& out, WEFT_DECLARED(__VA_ARGS__)) { \
    weft::detail::store_outs(#name "_out", out, name call);            \
    return out;                                                        \
  }
WEFT_OUT(empty, (shape, out.options(), format), (IntArrayRef, shape), (optional<MemoryFormat>, format, nullopt))
WEFT_OUT(logspace, (weft::detail::number_in(start), weft::detail::number_in(end), steps, base, out.options()),
         (const weft::Operand&, start), (const weft::Operand&, end), (int64_t, steps), (double, base, 10))
WEFT_OUT(normal, (mean, std, shape, generator, out.options()), (double, mean), (double, std), (IntArrayRef, shape),
         (const optional<Generator>&, generator, nullopt))
WEFT_OUT(fft_fftfreq, (size, spacing, out.options()), (int64_t, size), (double, spacing, 1))
WEFT_OUT(fft_rfftfreq, (size, spacing, out.options()), (int64_t, size), (double, spacing, 1))
WEFT_OUT(index, (input, indices), (const Tensor&, input), (ArrayRef<optional<Tensor>>, indices))
WEFT_OUT(special_logsumexp, (input, dims, keepdim), (const Tensor&, input), (IntArrayRef, dims), (bool, keepdim, false))
WEFT_OUT(adaptive_avg_pool2d, (input, size), (const Tensor&, input), (IntArrayRef, size))
WEFT_OUT(adaptive_avg_pool3d, (input, size), (const Tensor&, input), (IntArrayRef, size))
WEFT_OUT(max_unpool2d, (input, indices, size), (const Tensor&, input), (const Tensor&, indices), (IntArrayRef, size))
WEFT_OUT(max_unpool3d, (input, indices, size, stride, padding), (const Tensor&, input), (const Tensor&, indices),
         (IntArrayRef, size), (IntArrayRef, stride), (IntArrayRef, padding))
#define WEFT_AVG_POOL_OUT(name)                                                                                   \
  WEFT_OUT(name, (input, kernel, stride, padding, ceil_mode, counts_padding, divisor), (const Tensor&, input),    \
           (IntArrayRef, kernel), (IntArrayRef, stride, {}), (IntArrayRef, padding, 0), (bool, ceil_mode, false), \
           (bool, counts_padding, true), (optional<int64_t>, divisor, nullopt))
WEFT_AVG_POOL_OUT(avg_pool2d)
WEFT_AVG_POOL_OUT(avg_pool3d)
#undef WEFT_AVG_POOL_OUT
#undef WEFT_OUT

namespace detail {

template <class... Outs>
std::tuple<Outs&...> stored_in(const char* form, const std::tuple<Outs...>& results, Outs&... outs) {
  std::apply([&](const Outs&... each) { weft::detail::store_outs(form, {outs...}, {each...}); }, results);
  return {outs...};
}

}  // namespace detail

#define WEFT_TWO_OUTS(name, ...)                                                                    \
  inline std::tuple<Tensor&, Tensor&> name##_out(Tensor& out, Tensor& indices, const Tensor& input, \
                                                 WEFT_DECLARED(__VA_ARGS__)) {                      \
    return detail::stored_in(#name "_out", name(input, WEFT_PASSED(__VA_ARGS__)), out, indices);    \
  }
#define WEFT_MAX_POOL_OUTS(axes)                                                                                 \
  WEFT_TWO_OUTS(adaptive_max_pool##axes, (IntArrayRef, size))                                                    \
  WEFT_TWO_OUTS(fractional_max_pool##axes, (IntArrayRef, kernel), (IntArrayRef, size), (const Tensor&, samples)) \
  WEFT_TWO_OUTS(max_pool##axes##_with_indices, (IntArrayRef, kernel), (IntArrayRef, stride, {}),                 \
                (IntArrayRef, padding, 0), (IntArrayRef, dilation, 1), (bool, ceil_mode, false))
WEFT_MAX_POOL_OUTS(2d)
WEFT_MAX_POOL_OUTS(3d)
#undef WEFT_MAX_POOL_OUTS
#undef WEFT_TWO_OUTS

#define WEFT_THREE_OUTS(name)                                                               \
  auto name##_out(Tensor& first, Tensor& second, Tensor& third, const auto&... arguments) { \
    return detail::stored_in(#name "_out", name(arguments...), first, second, third);       \
  }
WEFT_THREE_OUTS(svd)
WEFT_THREE_OUTS(linalg_svd)
WEFT_THREE_OUTS(linalg_lu)
WEFT_THREE_OUTS(linalg_lu_factor_ex)
WEFT_THREE_OUTS(lu_unpack)
#undef WEFT_THREE_OUTS

// NOLINTEND(bugprone-macro-parentheses)

auto linalg_lstsq_out(Tensor& solution, Tensor& residuals, Tensor& rank, Tensor& values, const auto&... arguments) {
  return detail::stored_in("linalg_lstsq_out", linalg_lstsq(arguments...), solution, residuals, rank, values);
}

}  // namespace torch
