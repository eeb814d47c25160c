#include "runtime/tensor/region_update.hpp"

#include "jit/schedule/update_kernel.hpp"
#include "runtime/settings/settings.hpp"
#include "trace/builders.hpp"

namespace weft::runtime {
namespace {

// Its operands are the base, the part, and the part's offset in the base.
class RegionKernel final : public jit::UpdateKernel {
 public:
  RegionKernel(const Value& base, const Value& part, Ints strides)
      : UpdateKernel({.dtype = base.dtype(), .shape = base.shape()}, part.shape()), strides_(std::move(strides)) {
    strides_.insert(strides_.begin(), 0);
  }

  std::string name() const override { return "update_region"; }

 private:
  void update(const jit::KernelBlock& block) const override {
    const int64_t size = elementSize(base().dtype);
    const int64_t offset = *reinterpret_cast<const int64_t*>(block.arrays[2].data);
    const kernels::Strided region{.data = block.arrays.back().data + (offset * size), .strides = strides_};
    const auto save_line = [&](const std::array<int64_t, 1>& offsets, int64_t length) {
      const int64_t run = region.inner_stride() == 1 ? length : 1;
      for (int64_t i = 0; i < length; i += run)
        block.journal->save(region.data + ((offsets[0] + (i * region.inner_stride())) * size), run * size);
    };
    if (block.journal != nullptr) kernels::for_each_line<1>(block.extents, {region}, save_line);
    kernels::copy(base().dtype, block.extents, block.arrays[1], region);
  }

  Ints strides_;
};

// It is recorded only for the CPU in fused mode, so it needs no decomposition.
class RegionUpdate final : public trace::Composite {
 public:
  explicit RegionUpdate(Ints strides) : strides_(std::move(strides)) {}

  std::string name() const override { return "update_region"; }
  std::string attributes_text() const override { return str("strides=", IntArrayRef(strides_)); }
  bool is_partial_update() const override { return true; }
  trace::ValueTypes shape_rule(const trace::ShapeRule& rule) const override { return {rule.type(0)}; }

  Words words() const override {
    Words words{reinterpret_cast<uintptr_t>(&typeid(RegionUpdate))};
    words.insert(words.end(), strides_.begin(), strides_.end());
    return words;
  }

  std::vector<Value> expand(std::span<const Value> operands, const jit::ExpansionContext& /*context*/) const override {
    const Value& base = operands[0];
    const Value& part = operands[1];
    return {trace::call_node(trace::Primitive::library, std::make_shared<RegionKernel>(base, part, strides_),
                             {base, part, trace::expand(operands[2], part.shape())},
                             {.dtype = base.dtype(), .shape = base.shape()})};
  }

 private:
  Ints strides_;
};

}  // namespace

bool suits_region_update(const TensorImpl& tensor) {
  // A smaller storage stays in the L1 cache, and a larger share of one is better fused than stored apart and copied.
  constexpr int64_t kFewestElements = 1024;
  constexpr int64_t kSmallShare = 16;
  const Storage& storage = *tensor.storage();
  const ViewPath* const path = tensor.path().get();
  if (path == nullptr || path->may_repeat || path->has_check || storage.device != trace::kHost) return false;
  const Layout& layout = tensor.layout();
  const Value& whole = storage.value;
  if (!whole || whole.dtype() != tensor.dtype() || isComplexType(whole.dtype()) || !is_persistent(storage))
    return false;
  const bool is_plain = trace::is_constant(whole.shape()) && trace::is_constant(layout.sizes) &&
                        trace::is_constant(layout.strides) && layout.offset.is_constant();
  if (!is_plain) return false;
  const int64_t count = trace::numel(whole.shape()).constant();
  const int64_t part = trace::numel(layout.sizes).constant();
  const jit::Options options = current_options();
  const bool is_small =
      options.saves_any_memory ? part < count : count >= kFewestElements && part <= count / kSmallShare;
  return is_small && current_mode() == Mode::fused && options.uses(jit::Pass::in_place);
}

Value updated_region(const Value& base, const Layout& layout, const Value& part) {
  Ints strides;
  for (const Size& stride : layout.strides) strides.push_back(stride.constant());
  return trace::call(trace::make_pooled<RegionUpdate>(std::move(strides)),
                     {base, part, trace::size_value(layout.offset)})
      .front();
}

}  // namespace weft::runtime
