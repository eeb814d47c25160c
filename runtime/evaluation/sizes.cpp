#include "runtime/evaluation/sizes.hpp"

#include <vector>

#include "kernels/cuda/stream.hpp"
#include "runtime/evaluation/evaluate.hpp"
#include "runtime/evaluation/reads.hpp"
#include "runtime/settings/cause.hpp"
#include "trace/error_status.hpp"
#include "trace/symbol.hpp"
#include "weft/execution.hpp"

namespace weft::runtime {
namespace {

using trace::Size;
using trace::Symbol;

void specialize(Symbol& leaf) {
  const int64_t value = element_of(leaf.source, leaf.element);
  const auto lock = lock_nodes();  // No capture may see a symbol change.
  leaf.specialization = value;
}

// Together, so that they take one evaluation. Throws if they are poisoned, or if `status` fails.
void specialize_all(trace::ShapeRef sizes, const trace::Status& status = nullptr) {
  std::vector<trace::Value> sources;
  for (const Size& size : sizes) {
    for_each_leaf(size, [&](const Symbol& leaf) {
      if (!leaf.is_specialized()) sources.push_back(leaf.source);
    });
  }
  if (!has_passed(status)) sources.push_back(with_status(status->code, status));
  const Cause cause("a call that needs the value of a size");
  evaluate_or_throw(sources);
  for (const Size& size : sizes) {
    for_each_leaf(size, [](Symbol& leaf) {
      if (!leaf.is_specialized()) specialize(leaf);
    });
  }
}

}  // namespace

Size size_from(const trace::Value& source, int64_t element, const Size& bound, int64_t hint) {
  if (bound == 0 && !may_be_poisoned(source)) return 0;
  const Size size = trace::computed_size(source, element, bound, hint);
  return current_mode() == Mode::fused ? size : resolve(size);
}

int64_t detail::resolve(const Size& size) {
  specialize_all(size);
  return specialized(size).constant();
}

trace::Ints resolve(trace::ShapeRef shape) {
  if (!trace::is_constant(shape)) specialize_all(shape);
  trace::Ints extents;
  for (const Size& extent : shape) extents.push_back(specialized(extent).constant());
  return extents;
}

void resolve_and_check(trace::ShapeRef shape, const trace::Value& value) { specialize_all(shape, value.node().status); }

int64_t element_of(const trace::Value& value, int64_t element) {
  evaluate({&value, 1});
  const trace::Node& node = value.node();
  const int64_t* const address = reinterpret_cast<const int64_t*>(node.data.get()) + element;
  if (node.device <= trace::kHost) return *address;
  int64_t number = 0;
  kernels::cuda::download(node.device, kernels::cuda::address_of(address),
                          std::as_writable_bytes(std::span(&number, 1)));
  return number;
}

int64_t value_without_specializing(const Size& size) {
  const auto value_of = [](const Symbol& leaf) -> Size {
    return leaf.is_specialized() ? leaf.specialization.load() : element_of(leaf.source, leaf.element);
  };
  return substitute(size, value_of).constant();
}

Size with_known_symbols(const Size& size) {
  if (size.is_constant()) return size;
  for_each_leaf(size, [](Symbol& leaf) {
    const bool is_on_host = is_ready(leaf.source) && leaf.source.node().device <= trace::kHost;
    if (!leaf.is_specialized() && is_on_host && !may_be_poisoned(leaf.source)) specialize(leaf);
  });
  return specialized(size);
}

}  // namespace weft::runtime
