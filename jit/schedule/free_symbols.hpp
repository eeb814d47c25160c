// Collects the symbols that some sizes use, to find the data-dependent sizes that a term or kernel must wait for.
#pragma once

#include <vector>

#include "jit/schedule/terms.hpp"

namespace weft::jit {

class FreeSymbols {
 public:
  FreeSymbols(const std::vector<Buffer>& buffers, const std::vector<SymbolSource>& symbols)
      : buffers_(buffers), symbols_(symbols) {}

  void add(const Size& size);
  void add(ShapeRef sizes);
  // Includes the buffer's own size, since it cannot be allocated until that is known.
  void add(BufferId buffer, const Access& access);

  bool any() const { return any_; }
  // The outputs that the symbols are read from. The other symbols are known before the plan begins.
  const SmallVector<BufferId, 1>& sources() const { return sources_; }

 private:
  const std::vector<Buffer>& buffers_;
  const std::vector<SymbolSource>& symbols_;
  bool any_ = false;
  SmallVector<BufferId, 1> sources_;
};

}  // namespace weft::jit
