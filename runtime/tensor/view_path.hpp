// How a view is made from its storage's value: a list of steps, which is replayed to read the view, and undone to
// write through it.
#pragma once

#include <span>

#include "autograd/traced.hpp"

namespace weft::runtime {

using autograd::Traced;
using trace::Range;
using trace::Ref;
using trace::Shape;
using trace::Value;

struct ViewStep {
  trace::Primitive primitive = trace::Primitive::reshape;  // One of the five views.
  Shape dims{};                                            // The new shape, or a permutation's order.
  Range range{};
  bool opens_pairs = false;  // The reshape is from complex numbers to their parts.
};

// Immutable, so views share the start of their paths.
struct ViewPath : trace::Counted<ViewPath> {
  ViewPath(Ref<ViewPath> before, ViewStep&& last) : before(std::move(before)), last(std::move(last)) {}

  Ref<ViewPath> before;
  ViewStep last;
};

using ViewSteps = trace::SmallVector<const ViewStep*, 4>;

// The steps, in order, that lead from `start` to `end`. A null path is the storage's whole value.
ViewSteps steps_between(const ViewPath* start, const ViewPath* end);

Traced apply(const ViewStep& step, const Traced& source);
Traced apply(const ViewSteps& steps, Traced source);

// `source`, with the elements that `steps` lead to replaced by `part`. No element is led to twice.
Traced write_through(const ViewSteps& steps, const Traced& source, Traced part);

}  // namespace weft::runtime
