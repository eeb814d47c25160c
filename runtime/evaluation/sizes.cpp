#include "runtime/evaluation/sizes.hpp"

#include <vector>

#include "runtime/evaluation/evaluate.hpp"
#include "runtime/evaluation/faults.hpp"
#include "runtime/settings/cause.hpp"
#include "trace/symbol.hpp"
#include "weft/execution.hpp"

namespace weft::runtime {
namespace {

using trace::Size;
using trace::Symbol;

// Together, so that they take one evaluation.
void pin_all(trace::ShapeRef sizes, const std::vector<trace::Value>& checks = {}) {
  std::vector<trace::Value> sources = checks;
  for (const Size& size : sizes) for_each_leaf(size, [&](const Symbol& leaf) { sources.push_back(leaf.source); });
  const Cause cause("a call that needs the value of a size");
  evaluate(sources);
  for (const trace::Value& source : sources) throw_if_faulted(source);
  for (const Size& size : sizes) {
    for_each_leaf(size, [](Symbol& leaf) {
      if (!leaf.is_pinned()) pin(leaf);
    });
  }
  for (const trace::Value& check : checks) throw_if_found_faulty(check);
}

}  // namespace

Size size_from(const trace::Value& source, int64_t element, const Size& bound, int64_t typical) {
  if (bound == 0 && !may_fault(source)) return 0;
  const Size size = trace::computed_size(source, element, bound, typical);
  return current_mode() == Mode::fused ? size : resolve(size);
}

int64_t detail::resolve(const Size& size) {
  pin_all(size);
  return with_pins(size).constant();
}

trace::Ints resolve(trace::ShapeRef shape) {
  if (!trace::is_constant(shape)) pin_all(shape);
  trace::Ints extents;
  for (const Size& extent : shape) extents.push_back(with_pins(extent).constant());
  return extents;
}

void resolve_and_check(trace::ShapeRef shape, const trace::Value& value) { pin_all(shape, size_checks_behind(value)); }

Size with_known_symbols(const Size& size) {
  if (size.is_constant()) return size;
  for_each_leaf(size, [](Symbol& leaf) {
    if (!leaf.is_pinned() && is_ready(leaf.source) && leaf.source.node().device <= trace::kHost) pin(leaf);
  });
  return with_pins(size);
}

}  // namespace weft::runtime
