// How a view is made from its storage's value: a list of steps, which is replayed to read the view, and undone to
// write through it.
#pragma once

#include <memory>
#include <optional>

#include "autograd/variable.hpp"
#include "runtime/tensor/layout.hpp"

namespace weft::runtime {

using ad::Variable;
using trace::Range;
using trace::Ref;
using trace::Shape;
using trace::Value;

// A reshape, permute, expand, piece, slice or gather. With a `check`, a slice or an expand resizes a dim to a symbolic
// size that is valid only if the check passes.
struct ViewStep {
  trace::Primitive primitive = trace::Primitive::reshape;
  std::optional<ScalarType> dtype{};  // If set, the reshape reads the same bytes as this dtype.
  Shape shape{};                      // What a reshape or an expand gives.
  int64_t order = 0;                  // A permutation's, packed.
  Range range{};
  Value check{};  // See agreement.hpp. With one, only the range's dim and length are used.
  // A gather replaces the range's dim by these dims, whose strides and offset count the indices of that dim.
  std::shared_ptr<const KnownLayout> gathered{};

  // Whether it may show one element of its source in several places.
  bool may_repeat() const { return is_any_of(primitive, trace::Primitive::expand, trace::Primitive::gather); }
};

// Immutable, so views share the start of their paths.
struct ViewPath : trace::Counted<ViewPath> {
  ViewPath(Ref<ViewPath> start, ViewStep&& step)
      : before(std::move(start)),
        last(std::move(step)),
        length(before ? before->length + 1 : 1),
        has_check(last.check || (before && before->has_check)),
        may_repeat(last.may_repeat() || (before && before->may_repeat)) {}

  Ref<ViewPath> before;
  ViewStep last;
  int64_t length;  // In steps.
  bool has_check;
  bool may_repeat;
};

// The same view in one step fewer, if it ends in reshapes and permutations that can be merged. It has `rank` dims, and
// at least two steps after `start`. Those up to `start` are left alone.
Ref<ViewPath> with_last_steps_merged(const Ref<ViewPath>& path, const ViewPath* start, int rank);

// The same view in one step fewer, if it ends in a run of plain slices and one of those is on the last one's dim. The
// steps up to `start` are left alone.
Ref<ViewPath> with_slices_merged(const Ref<ViewPath>& path, const ViewPath* start);

// Whether a permutation leaves the elements in their order, as it does for the heads of a decoder's one token.
bool moves_only_ones(trace::ShapeRef shape, IntArrayRef order);

using ViewSteps = trace::SmallVector<const ViewStep*, 4>;

// The steps, in order, that lead from `start` to `end`. A null path is the storage's whole value.
ViewSteps steps_between(const ViewPath* start, const ViewPath* end);

Variable apply(const ViewStep& step, const Variable& source);
Variable apply(const ViewSteps& steps, Variable source);

// `source`, with the elements that the view `steps` selects replaced by `part`. The view must not overlap itself.
Variable write_through(const ViewSteps& steps, const Variable& source, Variable part);

}  // namespace weft::runtime
