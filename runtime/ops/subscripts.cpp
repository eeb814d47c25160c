// index() and index_put_(), by NumPy's rules. Integers, slices and None make a view, and index tensors then pick from
// it.
#include <algorithm>
#include <utility>
#include <vector>

#include "runtime/ops/indexing.hpp"
#include "runtime/ops/views.hpp"
#include "weft/indexing.hpp"
#include "weft/ops/creation.hpp"

namespace weft {
namespace {

using indexing::TensorIndex;
using runtime::Ints;
using runtime::read;
using runtime::Shape;
using runtime::shape_of;
using runtime::ShapeRef;
using runtime::Size;
using runtime::Traced;

bool is_mask(const Tensor& index) { return index.dtype() == kBool || index.dtype() == kUInt8; }

// An index tensor, and the first dim of the view that it applies to.
struct Picker {
  int dim;
  Tensor index;
};

struct Subscripted {
  Tensor view;
  std::vector<Picker> pickers;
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
  const Tensor picker = index.dim() == 0 ? index.unsqueeze(0) : index;
  const int covered = is_mask(picker) ? trace::rank(shape_of(picker)) : 1;
  WEFT_CHECK(!is_mask(picker) || picker.sizes() == result.view.sizes().slice(dim, covered), op, ": a mask of shape ",
             picker.sizes(), " does not fit shape ", result.view.sizes(), " at dim ", dim);
  result.pickers.push_back({.dim = dim, .index = picker});
  dim += covered;
}

Subscripted subscript(const char* op, const Tensor& input, ArrayRef<TensorIndex> indices) {
  WEFT_CHECK(!indices.empty(), op, ": the list of indices is empty");
  int64_t unused = input.dim();
  for (const TensorIndex& index : indices) unused -= dims_used(index);
  WEFT_CHECK(unused >= 0, op, ": too many indices for shape ", input.sizes());

  Subscripted result{.view = input, .pickers = {}};
  int dim = 0;
  for (const TensorIndex& index : indices) {
    switch (index.kind()) {
      case TensorIndex::Kind::none: result.view = result.view.unsqueeze(dim++); break;
      case TensorIndex::Kind::ellipsis: dim += static_cast<int>(std::exchange(unused, 0)); break;
      case TensorIndex::Kind::integer: result.view = result.view.select(dim, index.integer()); break;
      case TensorIndex::Kind::boolean: apply_tensor(op, tensor(index.boolean()), result, dim); break;
      case TensorIndex::Kind::tensor: apply_tensor(op, index.tensor(), result, dim); break;
      case TensorIndex::Kind::slice:
        result.view = result.view.slice(dim++, index.slice().start(), index.slice().stop(), index.slice().step());
        break;
    }
  }
  return result;
}

// The row-major places where `mask` holds. Their count is a size, so the mask is computed now.
Traced places_of(const Tensor& mask) {
  std::vector<std::byte> flags(mask.numel());
  mask.copy_to(flags);
  std::vector<int64_t> places;
  for (int64_t place = 0; place < mask.numel(); ++place) {
    if (flags[place] != std::byte{0}) places.push_back(place);
  }
  return read(from_bytes(std::as_bytes(std::span(places)), std::ssize(places), kInt64));
}

// The picked dims of a view, brought together and merged, so that one index does the work of all the pickers. The
// merged dim stays where they were if they were neighbours, and otherwise comes first.
class Picking {
 public:
  Picking(const char* op, const Subscripted& subscripted) : view_shape_(trace::to_shape(shape_of(subscripted.view))) {
    Ints picked;
    Shape index_shape;
    for (const auto& [first, index] : subscripted.pickers) {
      const int covered = is_mask(index) ? trace::rank(shape_of(index)) : 1;
      for (int dim = first; dim < first + covered; ++dim) picked.push_back(dim);
      const Size bound = trace::numel(ShapeRef(view_shape_).slice(first, covered));
      const Traced places =
          is_mask(index) ? places_of(index) : runtime::read_index(op, index, bound, runtime::Negatives::count_from_end);
      const std::optional<Shape> joint = runtime::possible_joint_shape(index_shape, places.shape());
      WEFT_CHECK(joint, op, ": indices of shapes ", ShapeRef(index_shape), " and ", ShapeRef(places.shape()),
                 " do not broadcast");
      index_shape = *joint;
      const auto fitted = [&](const Traced& each) { return runtime::fitted_to_broadcast(op, each, index_shape); };
      places_ = places_ ? (fitted(places_) * runtime::size_argument(bound, kInt64)) + fitted(places) : places;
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
    places_ = runtime::along_dim(places_, dim_, trace::rank(merged_shape_));
  }

  const Shape& result_shape() const { return result_shape_; }

  Traced pick(const Traced& view) const {
    return reshape(runtime::gather_checked(merged(view), dim_, expand(places_, picked_shape())), result_shape_);
  }

  // `values` has the result's shape.
  Traced put(const Traced& view, const Traced& values, bool accumulate) const {
    const auto combine = accumulate ? runtime::added_at : runtime::written_at;
    const Traced changed = combine(merged(view), dim_, places_, reshape(values, picked_shape()));
    return permute(reshape(changed, trace::permuted(view_shape_, order_)), trace::inverse_order(order_));
  }

 private:
  Traced merged(const Traced& view) const { return reshape(permute(view, order_), merged_shape_); }
  Shape picked_shape() const { return trace::with_extent(merged_shape_, dim_, places_.shape()[dim_]); }

  Shape view_shape_;
  Ints order_;
  Shape merged_shape_;
  Shape result_shape_;
  int dim_ = 0;
  Size extent_ = 1;
  Traced places_;
};

Traced read_values(const Operand& value, ScalarType dtype, ShapeRef shape) {
  const Tensor* const tensor = value.tensor();
  if (tensor == nullptr || tensor->dim() == 0) return expand(runtime::fill_value("index_put_", value, dtype), shape);
  WEFT_CHECK(tensor->dtype() == dtype, "index_put_: the values are ", dtype_name(tensor->dtype()),
             ", but the tensor is ", dtype_name(dtype));
  const Traced values = reshape(read(*tensor), runtime::shape_to_assign("index_put_", shape_of(*tensor), shape));
  return runtime::broadcast_lazily("index_put_", values, shape);
}

// One number through one mask needs no count, so it stays lazy.
void fill_by_mask(const Tensor& view, const Picker& picker, const Operand& value) {
  Shape shape = trace::to_shape(shape_of(picker.index));
  shape.resize(view.dim() - picker.dim, 1);
  view.masked_fill_(runtime::reshaped("index_put_", picker.index.to(kBool), shape), value);
}

}  // namespace

Tensor Tensor::operator[](const Tensor& index) const { return select(0, runtime::integer_of("operator[]", index)); }

Tensor Tensor::index(ArrayRef<TensorIndex> indices) const {
  const Subscripted subscripted = subscript("index", *this, indices);
  if (subscripted.pickers.empty()) return subscripted.view.is_same(*this) ? view_as(*this) : subscripted.view;
  return runtime::wrap(Picking("index", subscripted).pick(read(subscripted.view)));
}

Tensor Tensor::index_put(ArrayRef<TensorIndex> indices, const Operand& value, bool accumulate) const {
  // The result has no earlier value to fall back on, so a fault stays with it.
  const Tensor result = clone();
  result.impl()->storage()->drops_faulted_writes = false;
  result.index_put_(indices, value, accumulate);
  result.impl()->storage()->drops_faulted_writes = true;
  return result;
}

const Tensor& Tensor::index_put_(ArrayRef<TensorIndex> indices, const Operand& value, bool accumulate) const {
  const Subscripted subscripted = subscript("index_put_", *this, indices);
  const auto& [target, pickers] = subscripted;
  const Tensor* const source = value.tensor();
  const bool is_one_number = source == nullptr || source->dim() == 0;
  if (pickers.empty() && accumulate) {
    target.add_(value);
  } else if (pickers.empty()) {
    is_one_number ? target.fill_(value) : target.copy_(*source);
  } else if (pickers.size() == 1 && is_mask(pickers[0].index) && is_one_number && !accumulate) {
    fill_by_mask(target, pickers[0], value);
  } else {
    const Picking picking("index_put_", subscripted);
    const Traced values = read_values(value, dtype(), picking.result_shape());
    target.impl()->write("index_put_", picking.put(read(target), values, accumulate), runtime::Write::update);
  }
  return *this;
}

}  // namespace weft
