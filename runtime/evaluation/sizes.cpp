#include "runtime/evaluation/sizes.hpp"

#include <vector>

#include "runtime/evaluation/cause.hpp"
#include "runtime/evaluation/evaluate.hpp"
#include "runtime/evaluation/faults.hpp"
#include "trace/symbol.hpp"
#include "weft/execution.hpp"

namespace weft::runtime {
namespace {

using trace::Size;
using trace::Symbol;

// Together, so that they take one evaluation.
void compute_sources(trace::ShapeRef sizes) {
  std::vector<trace::Value> sources;
  for (const Size& size : sizes) for_each_leaf(size, [&](const Symbol& leaf) { sources.push_back(leaf.source); });
  const Cause cause("a call that needs the value of a size");
  evaluate(sources);
  for (const trace::Value& source : sources) throw_if_faulted(source);
}

}  // namespace

Size size_from(const trace::Value& source, int64_t element, const Size& bound, int64_t typical) {
  if (bound == 0 && !source.node().may_fault.load(std::memory_order_relaxed)) return 0;
  const Size size = trace::computed_size(source, element, bound, typical);
  return current_mode() == Mode::fused ? size : resolve(size);
}

int64_t detail::resolve(const Size& size) {
  compute_sources(size);
  return with_known_symbols(size).constant();
}

trace::Ints resolve(trace::ShapeRef shape) {
  if (!trace::is_constant(shape)) compute_sources(shape);
  trace::Ints extents;
  for (const Size& extent : shape) extents.push_back(with_known_symbols(extent).constant());
  return extents;
}

Size with_known_symbols(const Size& size) {
  if (size.is_constant()) return size;
  for_each_leaf(size, [](Symbol& leaf) {
    if (!leaf.is_pinned() && is_ready(leaf.source)) pin(leaf);
  });
  return with_pins(size);
}

}  // namespace weft::runtime
