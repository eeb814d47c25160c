// index() and index_put_(), by NumPy's rules. Basic indexing (integers, slices and None) makes a view, and advanced
// indexing (index tensors and masks) then gathers from that view.
#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>
#include <vector>

#include "ops/indexed_writes.hpp"
#include "ops/indexing.hpp"
#include "ops/native.hpp"
#include "ops/rearrange.hpp"
#include "ops/selections.hpp"
#include "runtime/settings/cause.hpp"
#include "runtime/tensor/memory_access.hpp"
#include "weft/autograd.hpp"
#include "weft/indexing.hpp"
#include "weft/ops/creation.hpp"

namespace weft {
namespace {

using indexing::TensorIndex;

bool is_mask(const Tensor& index) { return index.dtype() == kBool || index.dtype() == kUInt8; }

// An index tensor, and the first dim of the view that it applies to.
struct IndexTensor {
  int dim;
  Tensor index;
};

struct Subscripted {
  Tensor view;
  std::vector<IndexTensor> tensors;

  bool is_by_one_mask() const { return tensors.size() == 1 && is_mask(tensors.front().index); }
};

int64_t dims_used(const TensorIndex& index) {
  if (index.is_tensor()) return is_mask(index.tensor()) ? index.tensor().dim() : 1;
  return index.is_integer() || index.is_slice() ? 1 : 0;
}

// A mask of rank 0 adds a dim, which it keeps or empties. An integer of rank 0 selects, so it is read now.
void apply_tensor(const char* op, const Tensor& index, Subscripted& result, int& dim) {
  if (!is_mask(index) && index.dim() == 0) {
    result.view = result.view.select(dim, runtime::integer_of(op, index));
    return;
  }
  if (index.dim() == 0) result.view = result.view.unsqueeze(dim);
  const Tensor entry = index.dim() == 0 ? index.to(result.view.device()).unsqueeze(0) : index;
  runtime::check_same_device(op, result.view, entry);
  const int covered = is_mask(entry) ? trace::rank(shape_of(entry)) : 1;
  const ShapeRef shape = shape_of(result.view);
  WEFT_CHECK(!is_mask(entry) || runtime::may_equal(shape_of(entry), shape.slice(dim, covered)), op,
             ": a mask of shape ", ShapeRef(shape_of(entry)), " does not fit shape ", shape, " at dim ", dim);
  result.tensors.push_back({.dim = dim, .index = entry});
  dim += covered;
}

Subscripted subscript(const char* op, const Tensor& input, ArrayRef<TensorIndex> indices) {
  WEFT_CHECK(!indices.empty(), op, ": the list of indices is empty");
  int64_t unused = input.dim();
  for (const TensorIndex& index : indices) unused -= dims_used(index);
  WEFT_CHECK(unused >= 0, op, ": too many indices for shape ", ShapeRef(shape_of(input)));

  Subscripted result{.view = input, .tensors = {}};
  int dim = 0;
  for (const TensorIndex& index : indices) {
    switch (index.kind()) {
      case TensorIndex::Kind::none: result.view = result.view.unsqueeze(dim++); break;
      case TensorIndex::Kind::ellipsis: dim += static_cast<int>(std::exchange(unused, 0)); break;
      case TensorIndex::Kind::integer: result.view = result.view.select(dim, index.integer()); break;
      case TensorIndex::Kind::boolean: apply_tensor(op, tensor(index.boolean(), input.device()), result, dim); break;
      case TensorIndex::Kind::tensor: apply_tensor(op, index.tensor(), result, dim); break;
      case TensorIndex::Kind::slice:
        result.view = result.view.slice(dim++, index.slice().start(), index.slice().stop(), index.slice().step());
        break;
    }
  }
  return result;
}

runtime::CountedMask read_mask(const char* op, const Tensor& view, const IndexTensor& entry) {
  const ShapeRef covered = ShapeRef(shape_of(view)).slice(entry.dim, entry.index.dim());
  if (covered == shape_of(entry.index)) return runtime::read_mask(entry.index);
  return runtime::counted(runtime::with_shape(op, read(entry.index.to(kBool)), covered));
}

// Advanced indexing as one gather or scatter. The indexed dims are moved together and flattened, and the index tensors
// are combined into one linear index. As in NumPy, the flattened dim keeps its position if the indexed dims were
// adjacent, and otherwise comes first.
class AdvancedIndexing {
 public:
  AdvancedIndexing(const char* op, const Subscripted& subscripted)
      : view_shape_(trace::to_shape(shape_of(subscripted.view))) {
    Ints picked;
    Shape index_shape;
    for (const IndexTensor& entry : subscripted.tensors) {
      const auto& [first, index] = entry;
      const int covered = is_mask(index) ? trace::rank(shape_of(index)) : 1;
      for (int dim = first; dim < first + covered; ++dim) picked.push_back(dim);
      const Size bound = trace::numel(ShapeRef(view_shape_).slice(first, covered));
      const Variable positions = is_mask(index)
                                     ? positions_of(read_mask(op, subscripted.view, entry))
                                     : runtime::read_index(op, index, bound, runtime::Negatives::count_from_end);
      const std::optional<Shape> joint = runtime::possible_joint_shape(index_shape, positions.shape());
      WEFT_CHECK(joint, op, ": indices of shapes ", ShapeRef(index_shape), " and ", ShapeRef(positions.shape()),
                 " do not broadcast");
      index_shape = *joint;
      const auto fitted = [&](const Variable& each) { return runtime::fitted_to_broadcast(op, each, index_shape); };
      positions_ =
          positions_ ? (fitted(positions_) * runtime::size_argument(bound, kInt64)) + fitted(positions) : positions;
      extent_ *= bound;
    }
    dim_ = picked.back() - picked.front() + 1 == std::ssize(picked) ? static_cast<int>(picked.front()) : 0;

    for (int64_t dim = 0; dim < std::ssize(view_shape_); ++dim) {
      if (std::ranges::find(picked, dim) == picked.end()) order_.push_back(dim);
    }
    for (const int64_t dim : order_) merged_shape_.push_back(view_shape_[dim]);
    result_shape_ = merged_shape_;
    order_.insert(order_.begin() + dim_, picked.begin(), picked.end());
    merged_shape_.insert(merged_shape_.begin() + dim_, extent_);
    result_shape_.insert(result_shape_.begin() + dim_, index_shape.begin(), index_shape.end());
    trace::check_shape(op, result_shape_);
    positions_ = runtime::along_dim(positions_, dim_, trace::rank(merged_shape_));
  }

  const Shape& result_shape() const { return result_shape_; }

  Variable pick(const Variable& view) const {
    return reshape(runtime::gather_checked(merged(view), dim_, expand(positions_, picked_shape())), result_shape_);
  }

  // `values` broadcasts to the result's shape.
  Variable put(const Variable& view, const Variable& values, bool accumulate) const {
    const auto combine = accumulate ? runtime::added_at : runtime::written_at;
    const Variable changed =
        combine(merged(view), dim_, positions_, reshape(expand(values, result_shape_), picked_shape()));
    return permute(reshape(changed, trace::permuted(view_shape_, order_)), trace::inverse_order(order_));
  }

 private:
  Variable merged(const Variable& view) const { return reshape(permute(view, order_), merged_shape_); }
  Shape picked_shape() const { return trace::with_extent(merged_shape_, dim_, positions_.shape()[dim_]); }

  Shape view_shape_;
  Ints order_;
  Shape merged_shape_;
  Shape result_shape_;
  int dim_ = 0;
  Size extent_ = 1;
  Variable positions_;
};

// Indexing by a single mask, which compacts directly and needs no list of indices.
class MaskIndexing {
 public:
  MaskIndexing(const char* op, const Subscripted& subscripted)
      : dim_(subscripted.tensors.front().dim),
        mask_(read_mask(op, subscripted.view, subscripted.tensors.front())),
        result_shape_(trace::to_shape(shape_of(subscripted.view))),
        order_(result_shape_.size()) {
    const int end = dim_ + mask_.mask.rank();
    result_shape_.insert(result_shape_.erase(result_shape_.begin() + dim_, result_shape_.begin() + end), mask_.count);
    std::iota(order_.begin(), order_.end(), 0);
    std::rotate(order_.begin(), order_.begin() + dim_, order_.begin() + end);
  }

  const Shape& result_shape() const { return result_shape_; }

  Variable pick(const Variable& view) const {
    const Variable rows = selected_rows(permute(view, order_), mask_);
    return permute(rows, runtime::order_moving(rows.rank(), 0, dim_));
  }

  Variable put(const Variable& view, const Variable& values, bool accumulate) const {
    Shape mask_shape = mask_.mask.shape();
    mask_shape.resize(view.rank() - dim_, 1);
    Variable changed = spread_over_view(values);
    if (accumulate) {
      const ScalarType wide = runtime::compute_dtype(view.dtype());
      changed = cast(cast(view, wide) + cast(changed, wide), view.dtype());
    }
    return select(reshape(mask_.mask, mask_shape), changed, view);
  }

 private:
  // Spreads the values to the positions that the mask selects. Values that broadcast along that dim need no count.
  Variable spread_over_view(const Variable& values) const {
    Shape shape = values.shape();
    shape.insert(shape.begin(), result_shape_.size() - shape.size(), 1);
    if (shape[dim_] == 1) {
      shape.insert(shape.begin() + dim_, mask_.mask.rank() - 1, 1);
      return reshape(values, shape);
    }
    const Variable rows = permute(reshape(values, shape), runtime::order_moving(trace::rank(shape), dim_, 0));
    return permute(spread(rows, mask_.mask, true), trace::inverse_order(order_));
  }

  int dim_;
  runtime::CountedMask mask_;
  Shape result_shape_;
  Ints order_;  // Brings the masked dims to the front.
};

// PyTorch lays the result out as that of a pointwise op. Its operands are the view, with a stride of 0 in place of the
// picked dims, and each index.
Ints order_of_picked(const Subscripted& subscripted, const Shape& shape) {
  const auto& [view, tensors] = subscripted;
  const runtime::Layout& source = view.impl()->layout();
  const auto is_row_major = [](const IndexTensor& entry) { return is_contiguous(entry.index.impl()->layout()); };
  if (is_contiguous(source) && std::ranges::all_of(tensors, is_row_major)) return {};

  const auto end_of = [](const IndexTensor& entry) {
    return entry.dim + (is_mask(entry.index) ? entry.index.dim() : 1);
  };
  trace::DimSet picked = 0;
  for (const IndexTensor& entry : tensors)
    picked |= trace::all_dims(static_cast<int>(end_of(entry))) & ~trace::all_dims(entry.dim);
  const bool are_neighbours = std::popcount(picked) == end_of(tensors.back()) - tensors.front().dim;
  const int first = are_neighbours ? tensors.front().dim : 0;
  Shape strides = trace::reduced_shape(source.strides, picked, false);
  const size_t dims_after = strides.size() - first;
  strides.insert(strides.begin() + first, shape.size() - strides.size(), 0);

  std::vector<runtime::Layout> layouts{{.sizes = shape, .strides = strides}};
  for (const IndexTensor& entry : tensors) {
    runtime::Layout& index = layouts.emplace_back(entry.index.impl()->layout());
    if (is_mask(entry.index)) index = {.sizes = {shape[shape.size() - dims_after - 1]}, .strides = {1}};
    index.sizes.resize(index.sizes.size() + dims_after, 1);
    index.strides.resize(index.sizes.size(), 1);
    while (index.sizes.size() < shape.size()) index = unsqueezed(std::move(index), 0);
  }
  std::vector<const runtime::Layout*> operands;
  std::ranges::transform(layouts, std::back_inserter(operands), [](const runtime::Layout& each) { return &each; });
  return runtime::memory_order(shape, operands);
}

// The values of an index_put_, checked to broadcast to `shape`.
Variable read_values(const Operand& value, const Tensor& target, ShapeRef shape) {
  const ScalarType dtype = target.dtype();
  const Tensor* const tensor = value.tensor();
  if (tensor == nullptr || tensor->dim() == 0) return runtime::fill_value("index_put_", value, target);
  runtime::check_same_device("index_put_", target, *tensor);
  WEFT_CHECK(tensor->dtype() == dtype, "index_put_: the values are ", dtype_name(tensor->dtype()),
             ", but the tensor is ", dtype_name(dtype));
  const Variable values = reshape(read(*tensor), runtime::shape_to_assign("index_put_", shape_of(*tensor), shape));
  return runtime::fitted_to_broadcast("index_put_", values, shape);
}

template <class Indexing>
void put(const Subscripted& subscripted, const Operand& value, bool accumulate) {
  const Indexing indexer("index_put_", subscripted);
  const Tensor& target = subscripted.view;
  const Variable values = read_values(value, target, indexer.result_shape());
  runtime::write_by_index("index_put_", target,
                          [&](const Variable& old) { return indexer.put(old, values, accumulate); });
}

// A write by a mask is a select over the whole tensor, which fuses with the ops round it. A large tensor that lives in
// memory has nothing to fuse with. So if the mask picks few of its rows, it is replaced by their positions, and the
// write costs only those rows. Finding them is cheap, since the mask is much smaller than the tensor.
void list_rows_if_few(Subscripted& subscripted, const Operand& value) {
  constexpr int64_t kFewestElements = int64_t{1} << 18;
  constexpr int64_t kShortestRow = 8;
  constexpr int64_t kSmallShare = 4;
  const Tensor& target = subscripted.view;
  const auto [dim, mask] = subscripted.tensors.front();
  const bool has_gradient = GradMode::is_enabled() &&
                            (target.requires_grad() || (value.tensor() != nullptr && value.tensor()->requires_grad()));
  if (has_gradient || !target.is_cpu() || !trace::is_constant(shape_of(target)) ||
      !trace::is_constant(shape_of(mask)) || target.numel() < std::max(kFewestElements, mask.numel() * kShortestRow) ||
      !runtime::lives_in_memory(*target.impl()))
    return;
  const runtime::Cause cause("the rows that a mask writes");
  const int64_t count = runtime::resolve(runtime::read_mask(mask).count);
  if (count == 0 || count > mask.numel() / kSmallShare) return;
  const Tensor positions = wrap(runtime::with_size("index_put_", read(mask.nonzero()), 0, count));
  subscripted.tensors.clear();
  for (int at = 0; at < mask.dim(); ++at)
    subscripted.tensors.push_back({.dim = dim + at, .index = positions.select(1, at)});
}

}  // namespace

Tensor Tensor::operator[](const Tensor& index) const { return select(0, runtime::integer_of("operator[]", index)); }

Tensor native::index(const Tensor& input, ArrayRef<TensorIndex> indices) {
  const Subscripted subscripted = subscript("index", input, indices);
  if (subscripted.tensors.empty()) return subscripted.view.is_same(input) ? input.view_as(input) : subscripted.view;
  const Variable view = read(subscripted.view);
  const Variable picked = subscripted.is_by_one_mask() ? MaskIndexing("index", subscripted).pick(view)
                                                       : AdvancedIndexing("index", subscripted).pick(view);
  return runtime::TensorImpl::make(picked, order_of_picked(subscripted, picked.shape()));
}

Tensor native::index_put(const Tensor& input, ArrayRef<TensorIndex> indices, const Operand& value, bool accumulate) {
  // The result has no earlier value to fall back on, so a deferred error poisons it.
  const Tensor result = input.clone();
  result.impl()->storage()->cancels_poisoned_writes = false;
  result.index_put_(indices, value, accumulate);
  result.impl()->storage()->cancels_poisoned_writes = true;
  return result;
}

const Tensor& native::index_put_(const Tensor& input, ArrayRef<TensorIndex> indices, const Operand& value,
                                 bool accumulate) {
  Subscripted subscripted = subscript("index_put_", input, indices);
  if (subscripted.is_by_one_mask()) list_rows_if_few(subscripted, value);
  const auto& [target, tensors] = subscripted;
  const Tensor* const source = value.tensor();
  const bool is_one_number = source == nullptr || source->dim() == 0;
  if (tensors.empty() && accumulate) {
    target.add_(value);
  } else if (tensors.empty()) {
    is_one_number ? target.fill_(value) : target.copy_(*source);
  } else if (subscripted.is_by_one_mask()) {
    put<MaskIndexing>(subscripted, value, accumulate);
  } else {
    put<AdvancedIndexing>(subscripted, value, accumulate);
  }
  return input;
}

std::vector<indexing::TensorIndex> detail::subscripts_of(ArrayRef<optional<Tensor>> indices) {
  std::vector<indexing::TensorIndex> subscripts;
  for (const optional<Tensor>& each : indices)
    subscripts.push_back(each && each->defined() ? indexing::TensorIndex(*each) : indexing::Slice());
  return subscripts;
}

}  // namespace weft
