#include "jit/schedule/free_symbols.hpp"

#include <algorithm>

#include "trace/symbol.hpp"

namespace weft::jit {

void FreeSymbols::add(const Size& size) {
  if (size.is_constant()) return;
  any_ = true;
  trace::for_each_leaf(size, [&](const trace::Symbol& leaf) {
    const BufferId source = symbols_[leaf.id].buffer;
    if (buffers_[source].is_source && std::ranges::find(sources_, source) == sources_.end()) sources_.push_back(source);
  });
}

void FreeSymbols::add(ShapeRef sizes) {
  for (const Size& size : sizes) add(size);
}

void FreeSymbols::add(BufferId buffer, const Access& access) {
  add(access.strides);
  add(access.offset);
  for (const Shift& shift : access.shifts) add(shift.stride);
  if (buffer == kNone) return;
  add(buffers_[buffer].bytes);
  add(buffers_[buffer].value);
}

}  // namespace weft::jit
