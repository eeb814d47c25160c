#include "ops/indexed_writes.hpp"

#include <optional>

#include "ops/scatter_operator.hpp"
#include "runtime/evaluation/evaluate.hpp"
#include "runtime/evaluation/reads.hpp"
#include "runtime/settings/cause.hpp"
#include "runtime/tensor/arguments.hpp"
#include "runtime/tensor/memory_access.hpp"
#include "runtime/tensor/value_checks.hpp"
#include "weft/execution.hpp"

namespace weft::runtime {
namespace {

// A smaller tensor, or a larger share of one, costs no more to write whole.
constexpr int64_t kFewestWholeElements = 4096;
constexpr int64_t kSmallScatterShare = 16;

// A scatter into a storage, as into a vector of all its elements.
struct FlatScatter {
  ops::Combiner combiner;
  Variable offsets;
  Variable values;
};

// Whether a scatter into this tensor would otherwise copy its elements out of the storage, and back.
bool suits_flat_scatter(const TensorImpl& tensor) {
  const Storage& storage = *tensor.storage();
  const ViewPath* const path = tensor.path().get();
  const Layout& layout = tensor.layout();
  if (storage.device != trace::kHost || current_mode() != Mode::fused || storage.has_possible_views) return false;
  const bool is_plain =
      trace::is_constant(layout.sizes) && trace::is_constant(layout.strides) && layout.offset.is_constant();
  if (!is_plain || trace::numel(layout.sizes).constant() < kFewestWholeElements) return false;
  const Value whole = storage_value(tensor);
  if (!whole) return true;
  return path != nullptr && !path->may_repeat && !path->has_check && whole.dtype() == tensor.dtype() &&
         trace::is_constant(whole.shape());
}

const trace::Node& beneath_reshapes(const Value& value) {
  const trace::Node& node = value.node();
  return node.op.primitive == trace::Primitive::reshape && !is_ready(value) ? beneath_reshapes(node.operands[0]) : node;
}

// Nothing, unless `changed` is a small scatter into `placeholder`, which stands for a tensor with this layout.
std::optional<FlatScatter> as_flat_scatter(const Value& changed, const Value& placeholder, const KnownLayout& layout) {
  std::unique_lock lock = lock_nodes();
  const trace::Node& node = beneath_reshapes(changed);
  const bool is_pending_call = node.op.primitive == trace::Primitive::call && node.state == trace::State::pending;
  const auto scatter = is_pending_call ? std::dynamic_pointer_cast<const ops::Scatter>(node.side->callee) : nullptr;
  if (!scatter || &beneath_reshapes(node.operands[0]) != &placeholder.node()) return std::nullopt;
  const Ints shape = resolve(node.shape);
  const Variable values(node.operands[1]);
  const Variable index(node.operands[2]);
  lock.unlock();

  const Size count = trace::numel(values.shape());
  const bool keeps_shape = shape == layout.sizes;
  if (count.constant() > trace::numel(shape) / kSmallScatterShare || !(keeps_shape || is_contiguous(layout)))
    return std::nullopt;
  const Ints strides = keeps_shape ? layout.strides : row_major_strides(shape);
  Variable offsets = size_argument(layout.offset, kInt64);
  for (int dim = 0; dim < values.rank(); ++dim) {
    const Variable positions = dim == scatter->dim()
                                   ? index
                                   : along_dim(Variable(trace::iota(kInt64, values.shape()[dim])), dim, values.rank());
    offsets = offsets + (positions * size_argument(strides[dim], kInt64));
  }
  return FlatScatter{.combiner = scatter->combiner(),
                     .offsets = reshape(offsets, {count}),
                     .values = reshape(depending_on(values, changed.node().status), {count})};
}

void scatter_into_memory(const FlatScatter& scatter, std::byte* memory) {
  const Cause cause("a write into externally aliased memory");
  const std::array operands{trace::placed(scatter.values.value, trace::kHost),
                            trace::placed(scatter.offsets.value, trace::kHost)};
  evaluate_or_throw(operands);
  const Ints unit{1};
  const Ints none{0};
  kernels::scatter({.combiner = scatter.combiner,
                    .dtype = scatter.values.dtype(),
                    .shape = resolve(scatter.values.shape()),
                    .arrays = {{{.data = operands[0].node().data.get(), .strides = unit},
                                {.data = operands[1].node().data.get(), .strides = unit},
                                {.data = memory, .strides = none}}},
                    .indexed_stride = 1});
}

// Returns false, and writes nothing, unless the change is a small scatter that needs no gradient.
bool write_flat(const char* form, TensorImpl& target, const std::function<Variable(const Variable& old)>& change) {
  if (!suits_flat_scatter(target) || target.check_write(form, false)) return false;
  const Value placeholder = trace::placed(trace::zero_filled(target.dtype(), target.layout().sizes), trace::kHost);
  const Variable changed = change(Variable(placeholder));
  const std::optional<FlatScatter> scatter =
      changed.grad_node ? std::nullopt : as_flat_scatter(changed.value, placeholder, target.known_layout());
  if (!scatter) return false;

  const WriterLock writer(*target.storage());
  const Variable whole(storage_value(target));
  if (!whole) {
    scatter_into_memory(*scatter, target.storage()->aliased->data.get());
    return true;
  }
  const Variable flat = ops::scattered(scatter->combiner, reshape(whole, {trace::numel(whole.shape())}), 0,
                                       scatter->offsets, scatter->values);
  whole_storage(target).impl()->write(form, reshape(flat, whole.shape()), Write::scatter);
  return true;
}

}  // namespace

void write_by_index(const char* form, const Tensor& target,
                    const std::function<Variable(const Variable& old)>& change) {
  if (!write_flat(form, *target.impl(), change)) target.impl()->write_some(form, change);
}

}  // namespace weft::runtime
