#include "runtime/tensor/view_path.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "autograd/vjp.hpp"
#include "runtime/tensor/agreement.hpp"
#include "runtime/tensor/arguments.hpp"
#include "runtime/tensor/reinterpret.hpp"

namespace weft::runtime {
namespace {

using trace::Primitive;

// An expand or a gather cannot be undone, since only one of its copies of an element has changed. So this finds each
// written element's position in the source, and for each position, which written element belongs there.
Variable write_by_position(const ViewSteps& steps, const Variable& source, const Variable& part) {
  // Positions count elements of one dtype, so the steps up to the last change of dtype are undone separately.
  const auto* const rest = std::ranges::find_if(steps | std::views::reverse, [](const ViewStep* step) {
                             return step->dtype.has_value();
                           }).base();
  if (rest != steps.begin()) {
    const ViewSteps first(steps.begin(), rest);
    WEFT_CHECK(std::ranges::none_of(first, &ViewStep::may_repeat),
               "cannot write through view(dtype) of a result of expand, unfold or as_strided; call view(dtype) first");
    return write_through(first, source, write_by_position({rest, steps.end()}, runtime::apply(first, source), part));
  }
  const Size size = trace::numel(source.shape());
  const Size count = trace::numel(part.shape());
  const Variable positions = reshape(runtime::apply(steps, Variable(trace::iota(kInt64, source.shape()))), count);
  const Variable from_one = Variable(trace::iota(kInt64, count)) + 1;
  const Variable ordinals(trace::scatter_reduce(trace::ScalarOp::max, from_one.value, 0, positions.value, size));
  const Variable is_written = zero_like(ordinals) < ordinals;
  const Variable spread = gather(reshape(part, count), 0, only_where(is_written, ordinals - 1));
  keep_saved_constants(spread, part);
  const Variable merged = select(is_written, spread, reshape(source, size));
  if (merged.grad_node) merged.grad_node->saves_only_constants = true;
  return reshape(merged, source.shape());
}

Variable write_through_resize(const ViewStep& step, const Variable& source, const Variable& part) {
  const int dim = step.range.dim;
  const Range shared{.dim = dim, .start = 0, .length = min(source.shape()[dim], step.range.length)};
  return under(Variable(step.check), overwrite(source, shared, slice(part, shared)));
}

Variable gathered(const Variable& source, int dim, const KnownLayout& layout) {
  const Shape sizes = trace::to_shape(layout.sizes);
  Variable positions = argument(layout.offset, kInt64);
  for (int at = 0; at < trace::rank(sizes); ++at) {
    const Variable steps(trace::iota(kInt64, trace::reduced_shape(sizes, ~trace::only_dim(at), true)));
    positions = positions + (steps * argument(layout.strides[at], kInt64));
  }
  const Size count = trace::numel(sizes);
  const Variable index = along_dim(reshape(positions, count), dim, source.rank());
  Shape shape = source.shape();
  shape.insert(shape.erase(shape.begin() + dim), sizes.begin(), sizes.end());
  Variable result = reshape(gather(source, dim, expand(index, trace::with_extent(source.shape(), dim, count))), shape);
  keep_saved_constants(result, source);
  return result;
}

using trace::Ints;

Shape without_ones(Shape shape) {
  shape.erase(std::ranges::remove(shape, trace::Size(1)).begin(), shape.end());
  return shape;
}

// The order in which a permutation leaves the dims that are not of extent 1.
Ints order_of_long_dims(const Shape& shape, const Ints& order) {
  Ints kept;
  for (const int64_t dim : order) {
    if (shape[dim] != 1) kept.push_back(dim - std::count(shape.begin(), shape.begin() + dim, 1));
  }
  return kept;
}

// Reshape, permute, squeeze or unsqueeze, permute: that is also reshape, permute, reshape.
Ref<ViewPath> with_permutations_merged(const Ref<ViewPath>& path, int rank) {
  std::array<const ViewStep*, 4> steps{};
  const ViewPath* start = path.get();
  for (size_t i = steps.size(); i-- > 0; start = start->before.get()) {
    if (start == nullptr || start->last.dtype ||
        start->last.primitive != (i % 2 == 0 ? Primitive::reshape : Primitive::permute))
      return path;
    steps[i] = &start->last;
  }
  const Shape& first = steps[0]->shape;
  const Shape& second = steps[2]->shape;
  const Ints early = trace::unpack_order(steps[1]->order, trace::rank(first));
  const Ints late = trace::unpack_order(steps[3]->order, rank);
  if (without_ones(trace::permuted(first, early)) != without_ones(second)) return path;
  const Ints order = trace::permuted(order_of_long_dims(first, early), order_of_long_dims(second, late));
  const Ref<ViewPath> squeezed =
      ViewPath::make(path->before->before->before->before, ViewStep{.shape = without_ones(first)});
  return ViewPath::make(
      ViewPath::make(squeezed, ViewStep{.primitive = Primitive::permute, .order = trace::pack_order(order)}),
      ViewStep{.shape = trace::permuted(second, late)});
}

}  // namespace

Ref<ViewPath> with_last_steps_merged(const Ref<ViewPath>& path, const ViewPath* start, int rank) {
  const ViewStep& first = path->before->last;
  ViewStep second = path->last;
  if (first.dtype || second.dtype) return path;
  if (first.primitive != second.primitive)
    return path->length - (start != nullptr ? start->length : 0) >= 4 ? with_permutations_merged(path, rank) : path;
  if (second.primitive == Primitive::permute) {
    second.order = trace::pack_order(
        trace::permuted(IntArrayRef(trace::unpack_order(first.order, rank)), trace::unpack_order(second.order, rank)));
  } else if (second.primitive != Primitive::reshape) {
    return path;
  }
  return ViewPath::make(path->before->before, std::move(second));
}

Ref<ViewPath> with_slices_merged(const Ref<ViewPath>& path, const ViewPath* start) {
  const auto is_plain_slice = [](const ViewStep& step) {
    return is_any_of(step.primitive, Primitive::piece, Primitive::slice) && !step.check && step.range.step > 0 &&
           step.range.start.is_constant() && step.range.length.is_constant();
  };
  if (!is_plain_slice(path->last)) return path;
  const ViewPath* outer = path->before.get();
  const auto is_in_run = [&] { return outer != nullptr && outer != start && is_plain_slice(outer->last); };
  while (is_in_run() && outer->last.range.dim != path->last.range.dim) outer = outer->before.get();
  if (!is_in_run() || int64_t{outer->last.range.step} * path->last.range.step > INT32_MAX) return path;

  // Slices of different dims commute, so the outer one can move to the end.
  Ref<ViewPath> merged = outer->before;
  for (const ViewStep* const step : steps_between(outer, path->before.get()))
    merged = ViewPath::make(std::move(merged), ViewStep(*step));
  ViewStep last = path->last;
  last.primitive = Primitive::slice;
  last.range.start = outer->last.range.start + (last.range.start * outer->last.range.step);
  last.range.step *= outer->last.range.step;
  return ViewPath::make(std::move(merged), std::move(last));
}

ViewSteps steps_between(const ViewPath* start, const ViewPath* end) {
  ViewSteps steps;
  for (; end != start; end = end->before.get()) steps.push_back(&end->last);
  std::ranges::reverse(steps);
  return steps;
}

Variable apply(const ViewStep& step, const Variable& source) {
  switch (step.primitive) {
    case Primitive::permute: return permute(source, trace::unpack_order(step.order, source.rank()));
    case Primitive::expand:
      if (!step.check) return expand(source, step.shape);
      return under(Variable(step.check), stretched(source, step.range.dim, step.range.length));
    case Primitive::piece: return piece(source, step.range);
    case Primitive::gather: return gathered(source, step.range.dim, *step.gathered);
    case Primitive::slice:
      if (!step.check) return slice(source, step.range);
      return under(Variable(step.check), resized(source, step.range.dim, step.range.length));
    default: return step.dtype ? reinterpreted(source, *step.dtype, step.shape) : reshape(source, step.shape);
  }
}

bool moves_only_ones(trace::ShapeRef shape, IntArrayRef order) {
  int64_t last = -1;
  return std::ranges::all_of(order, [&](int64_t dim) { return shape[dim] == 1 || std::exchange(last, dim) < dim; });
}

// A view is replayed on each read, so the steps that continue a reshape are recorded with it, as one node.
Variable apply(const ViewSteps& steps, Variable source) {
  const auto is_reshape = [](const ViewStep* step) { return step->primitive == Primitive::reshape && !step->dtype; };
  for (size_t i = 0; i < steps.size(); ++i) {
    if (!is_reshape(steps[i]) || i + 1 == steps.size()) {
      source = runtime::apply(*steps[i], source);
      continue;
    }
    Shape shape = steps[i]->shape;
    for (; i + 1 < steps.size(); ++i) {
      const ViewStep* const next = steps[i + 1];
      if (is_reshape(next)) {
        shape = next->shape;
        continue;
      }
      if (next->primitive != Primitive::permute) break;
      const Ints order = trace::unpack_order(next->order, trace::rank(shape));
      if (!moves_only_ones(shape, order)) break;
      shape = trace::permuted(shape, order);
    }
    source = reshape(source, shape);
  }
  return source;
}

Variable write_through(const ViewSteps& steps, const Variable& source, Variable part) {
  if (steps.empty()) return part;
  if (std::ranges::any_of(steps, &ViewStep::may_repeat)) {
    return write_by_position(steps, source, part);
  }

  trace::SmallVector<Variable, 4> inputs{source};
  for (size_t i = 0; i + 1 < steps.size(); ++i) inputs.push_back(runtime::apply(*steps[i], inputs.back()));
  for (size_t i = steps.size(); i-- > 0;) {
    const ViewStep& step = *steps[i];
    switch (step.primitive) {
      case Primitive::reshape:
        part =
            step.dtype ? reinterpreted(part, inputs[i].dtype(), inputs[i].shape()) : reshape(part, inputs[i].shape());
        break;
      case Primitive::permute:
        part = permute(part, trace::inverse_order(trace::unpack_order(step.order, part.rank())));
        break;
      default: part = step.check ? write_through_resize(step, inputs[i], part) : overwrite(inputs[i], step.range, part);
    }
  }
  return part;
}

}  // namespace weft::runtime
