// Padding, as cats of pieces, which fuse with whatever reads them.
#include "autograd/vjp.hpp"
#include "ops/native.hpp"
#include "ops/operator.hpp"
#include "runtime/tensor/arguments.hpp"
#include "weft/ops/resizing.hpp"

namespace weft {
namespace {

enum class PadMode : uint8_t { reflect, replicate, circular };

PadMode mode_named(std::string_view name) {
  if (name == "reflect") return PadMode::reflect;
  if (name == "replicate") return PadMode::replicate;
  WEFT_CHECK(name == "circular", "pad: the mode '", name, "' is not constant, reflect, replicate or circular");
  return PadMode::circular;
}

// Pads one dim. A negative width crops.
class Padding {
 public:
  Padding(PadMode mode, int dim, int64_t before, int64_t after)
      : mode_(mode), dim_(dim), before_(before), after_(after) {}

  void check(ShapeRef shape) const {
    const int64_t size = runtime::resolve(shape[dim_]);
    const int64_t kept = size + std::max(std::min<int64_t>(before_, 0), -size - 1);
    WEFT_CHECK(kept >= 0 && after_ >= -kept, "pad: widths of ", before_, " and ", after_,
               " cut more than a dim of size ", size);
    const int64_t width = std::max(before_, after_);
    if (width <= 0) return;
    WEFT_CHECK(mode_ != PadMode::reflect || width < size, "pad: a dim of size ", size, " cannot reflect ", width,
               " indices");
    const int64_t cropped = kept + std::min<int64_t>(after_, 0);
    WEFT_CHECK(mode_ != PadMode::circular || width <= cropped, "pad: a dim of size ", cropped, " cannot wrap round by ",
               width, " indices");
    WEFT_CHECK(size > 0, "pad: an empty dim has no edge to replicate");
    trace::check_shape("pad", IntArrayRef(width));
    trace::check_shape("pad", trace::with_extent(shape, dim_, size + before_ + after_));
  }

  Variable apply(const Variable& input) const {
    const int64_t start = std::max<int64_t>(-before_, 0);
    const Variable kept = narrow(input, start, input.shape()[dim_] - start + std::min<int64_t>(after_, 0));
    // With negative widths, reflection reads the uncropped input, but circular padding wraps the cropped one.
    const Variable& source = mode_ == PadMode::circular ? kept : input;
    ops::Variables parts;
    if (before_ > 0) parts.push_back(margin_of(source, before_, true));
    parts.push_back(kept);
    if (after_ > 0) parts.push_back(margin_of(source, after_, false));
    return ad::cat(parts, dim_);
  }

  PadMode mode() const { return mode_; }
  ops::Attributes attributes() const {
    return {{"mode", static_cast<int>(mode_)}, {"dim", dim_}, {"padding", before_, after_}};
  }
  Shape padded_shape(ShapeRef shape) const { return trace::with_extent(shape, dim_, shape[dim_] + before_ + after_); }

 private:
  Variable narrow(const Variable& input, const Size& start, const Size& length) const {
    return piece(input, {.dim = dim_, .start = start, .length = length});
  }

  // The `width` indices that go before the start of the dim, or after its end.
  Variable margin_of(const Variable& input, int64_t width, bool is_before) const {
    const Size& size = input.shape()[dim_];
    if (mode_ == PadMode::reflect) return ad::flip(narrow(input, is_before ? 1 : size - 1 - width, width), dim_);
    if (mode_ == PadMode::circular) return narrow(input, is_before ? size - width : 0, width);
    return ad::expand(narrow(input, is_before ? 0 : size - 1, 1), trace::with_extent(input.shape(), dim_, width));
  }

  PadMode mode_;
  int dim_;
  int64_t before_;
  int64_t after_;
};

// Reflection or replication.
class EdgePad final : public ops::Operator {
 public:
  explicit EdgePad(const Padding& padding) : padding_(padding) {}

  std::string name() const override {
    return padding_.mode() == PadMode::reflect ? "reflection_pad" : "replication_pad";
  }
  trace::Cost cost() const override { return trace::Cost::cheap; }

  ops::Attributes attributes() const override { return padding_.attributes(); }

  ops::ValueTypes shape_rule(const ops::ShapeRule& rule) const override {
    return {{.dtype = rule.type(0).dtype, .shape = padding_.padded_shape(rule.shape(0))}};
  }

  ops::Variables decompose(const ops::Call& call) const override {
    return {padding_.apply(piecewise_linear_input(call[0]))};
  }

 private:
  Padding padding_;
};

Tensor pad_axes(const char* op, int64_t axes, const Tensor& input, IntArrayRef widths, std::string_view mode) {
  WEFT_CHECK(std::ssize(widths) == 2 * axes && (input.dim() == axes + 1 || input.dim() == axes + 2), op, ": needs ",
             2 * axes, " widths and ", axes + 1, " or ", axes + 2, " dims, but got ", widths, " and shape ",
             input.sizes());
  return pad(input, widths, mode);
}

}  // namespace

Tensor native::pad(const Tensor& input, IntArrayRef widths, std::string_view mode, optional<double> value) {
  if (mode == "constant") return weft::constant_pad_nd(input, widths, value.value_or(0));
  const PadMode kind = mode_named(mode);
  WEFT_CHECK(value.value_or(0) == 0, "pad: only the constant mode takes a value");
  const int64_t pairs = std::ssize(widths) / 2;
  WEFT_CHECK(widths.size() % 2 == 0 && pairs <= input.dim(), "pad: the widths ", widths,
             " must be pairs, and no more than one for each dim of shape ", input.sizes());
  Variable result = read(input);
  for (int64_t pair = 0; pair < pairs; ++pair) {
    const Padding padding(kind, static_cast<int>(result.rank() - 1 - pair), widths[2 * pair], widths[(2 * pair) + 1]);
    padding.check(result.shape());
    // A call saves its operand for the backward pass, which PyTorch's circular padding does not.
    result = kind == PadMode::circular ? padding.apply(result) : ops::call<EdgePad>({result}, padding).front();
  }
  const bool keeps_format = mode != "circular" && pairs == input.dim() - 2;
  return runtime::TensorImpl::make(result, keeps_format ? runtime::suggested_order(input) : Ints());
}

Tensor native::reflection_pad1d(const Tensor& input, IntArrayRef widths) {
  return pad_axes("reflection_pad1d", 1, input, widths, "reflect");
}

Tensor native::reflection_pad2d(const Tensor& input, IntArrayRef widths) {
  return pad_axes("reflection_pad2d", 2, input, widths, "reflect");
}

Tensor native::reflection_pad3d(const Tensor& input, IntArrayRef widths) {
  return pad_axes("reflection_pad3d", 3, input, widths, "reflect");
}

Tensor native::replication_pad1d(const Tensor& input, IntArrayRef widths) {
  return pad_axes("replication_pad1d", 1, input, widths, "replicate");
}

Tensor native::replication_pad2d(const Tensor& input, IntArrayRef widths) {
  return pad_axes("replication_pad2d", 2, input, widths, "replicate");
}

Tensor native::replication_pad3d(const Tensor& input, IntArrayRef widths) {
  return pad_axes("replication_pad3d", 3, input, widths, "replicate");
}

}  // namespace weft
