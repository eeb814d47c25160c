// Padding, as cats of pieces, which fuse with whatever reads them.
#include "weft/nn/resize.hpp"
#include "weft/ops/joins.hpp"
#include "weft/ops/views.hpp"

namespace weft::nn::functional {
namespace {

using Mode = PadFuncOptions::mode_t;

// The `width` indices that go before the start of `dim`, or after its end.
Tensor margin(const Tensor& input, int64_t dim, int64_t width, bool is_before, const Mode& mode) {
  const int64_t size = input.size(dim);
  if (std::holds_alternative<enumtype::kReflect>(mode)) {
    WEFT_CHECK(width < size, "pad: a dim of size ", size, " cannot reflect ", width, " indices");
    return input.narrow(dim, is_before ? 1 : size - 1 - width, width).flip(dim);
  }
  if (std::holds_alternative<enumtype::kCircular>(mode)) {
    WEFT_CHECK(width <= size, "pad: a dim of size ", size, " cannot wrap round by ", width, " indices");
    return input.narrow(dim, is_before ? size - width : 0, width);
  }
  WEFT_CHECK(size > 0, "pad: an empty dim has no edge to replicate");
  std::vector<int64_t> shape(input.dim(), -1);
  shape[dim] = width;
  return input.narrow(dim, is_before ? 0 : size - 1, 1).expand(shape);
}

Tensor pad_dim(const Tensor& input, int64_t dim, int64_t before, int64_t after, const Mode& mode) {
  const int64_t start = std::max<int64_t>(-before, 0);
  const int64_t length = input.size(dim) - start - std::max<int64_t>(-after, 0);
  WEFT_CHECK(length >= 0, "pad: widths of ", before, " and ", after, " cut more than a dim of size ", input.size(dim));
  const Tensor kept = input.narrow(dim, start, length);
  // What is cut off may still be reflected, but does not come round.
  const Tensor& source = std::holds_alternative<enumtype::kCircular>(mode) ? kept : input;
  std::vector<Tensor> parts;
  if (before > 0) parts.push_back(margin(source, dim, before, true, mode));
  parts.push_back(kept);
  if (after > 0) parts.push_back(margin(source, dim, after, false, mode));
  return cat(parts, dim);
}

}  // namespace

Tensor pad(const Tensor& input, const PadFuncOptions& options) {
  const std::vector<int64_t>& widths = options.pad();
  if (std::holds_alternative<enumtype::kConstant>(options.mode()))
    return constant_pad_nd(input, widths, options.value());
  WEFT_CHECK(options.value() == 0, "pad: only the constant mode takes a value");
  WEFT_CHECK(widths.size() % 2 == 0 && std::ssize(widths) / 2 <= input.dim(), "pad: the widths ", IntArrayRef(widths),
             " must be pairs, and no more than one for each dim of shape ", input.sizes());
  Tensor result = input;
  for (int64_t pair = 0; pair < std::ssize(widths) / 2; ++pair)
    result = pad_dim(result, input.dim() - 1 - pair, widths[2 * pair], widths[(2 * pair) + 1], options.mode());
  return result;
}

}  // namespace weft::nn::functional

namespace weft {

Tensor pad(const Tensor& input, IntArrayRef widths, std::string_view mode, optional<double> value) {
  auto options = nn::functional::PadFuncOptions(widths.vec()).value(value.value_or(0));
  if (mode == "reflect") {
    options.mode(kReflect);
  } else if (mode == "replicate") {
    options.mode(kReplicate);
  } else if (mode == "circular") {
    options.mode(kCircular);
  } else {
    WEFT_CHECK(mode == "constant", "pad: the mode '", mode, "' is not constant, reflect, replicate or circular");
  }
  return nn::functional::pad(input, options);
}

}  // namespace weft
