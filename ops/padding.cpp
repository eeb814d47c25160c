// Padding, as cats of pieces, which fuse with whatever reads them.
#include "autograd/vjp.hpp"
#include "ops/native.hpp"
#include "runtime/tensor/arguments.hpp"
#include "weft/ops/resizing.hpp"

namespace weft {
namespace {

// The `width` indices that go before the start of `dim`, or after its end.
Tensor margin_of(const Tensor& input, int64_t dim, int64_t width, bool is_before, std::string_view mode) {
  const int64_t size = input.size(dim);
  if (mode == "reflect") {
    WEFT_CHECK(width < size, "pad: a dim of size ", size, " cannot reflect ", width, " indices");
    return input.narrow(dim, is_before ? 1 : size - 1 - width, width).flip(dim);
  }
  if (mode == "circular") {
    WEFT_CHECK(width <= size, "pad: a dim of size ", size, " cannot wrap round by ", width, " indices");
    return input.narrow(dim, is_before ? size - width : 0, width);
  }
  WEFT_CHECK(size > 0, "pad: an empty dim has no edge to replicate");
  std::vector<int64_t> shape(input.dim(), -1);
  shape[dim] = width;
  return input.narrow(dim, is_before ? 0 : size - 1, 1).expand(shape);
}

Tensor pad_dim(const Tensor& input, int64_t dim, int64_t before, int64_t after, std::string_view mode) {
  const int64_t start = std::max<int64_t>(-before, 0);
  const int64_t length = input.size(dim) - start - std::max<int64_t>(-after, 0);
  WEFT_CHECK(length >= 0, "pad: widths of ", before, " and ", after, " cut more than a dim of size ", input.size(dim));
  const Tensor kept = input.narrow(dim, start, length);
  // With negative widths, reflection reads the uncropped input, but circular padding wraps the cropped one.
  const Tensor& source = mode == "circular" ? kept : input;
  std::vector<Tensor> parts;
  if (before > 0) parts.push_back(margin_of(source, dim, before, true, mode));
  parts.push_back(kept);
  if (after > 0) parts.push_back(margin_of(source, dim, after, false, mode));
  return cat(parts, dim);
}

}  // namespace

Tensor native::pad(const Tensor& input, IntArrayRef widths, std::string_view mode, optional<double> value) {
  if (mode == "constant") return weft::constant_pad_nd(input, widths, value.value_or(0));
  WEFT_CHECK(mode == "reflect" || mode == "replicate" || mode == "circular", "pad: the mode '", mode,
             "' is not constant, reflect, replicate or circular");
  WEFT_CHECK(value.value_or(0) == 0, "pad: only the constant mode takes a value");
  const int64_t pairs = std::ssize(widths) / 2;
  WEFT_CHECK(widths.size() % 2 == 0 && pairs <= input.dim(), "pad: the widths ", widths,
             " must be pairs, and no more than one for each dim of shape ", input.sizes());
  Tensor result = mode == "circular" ? input : wrap(piecewise_linear_input(read(input)));
  for (int64_t pair = 0; pair < pairs; ++pair)
    result = pad_dim(result, input.dim() - 1 - pair, widths[2 * pair], widths[(2 * pair) + 1], mode);
  const bool keeps_format = mode != "circular" && pairs == input.dim() - 2;
  return runtime::TensorImpl::make(read(result), keeps_format ? runtime::suggested_order(input) : Ints());
}

}  // namespace weft
