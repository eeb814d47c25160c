// Where a tensor's elements lie in its storage.
#pragma once

#include <atomic>
#include <cstdint>

#include "trace/shape.hpp"
#include "weft/sym_int.hpp"

namespace weft::runtime {

using trace::Ints;
using trace::Shape;
using trace::ShapeRef;
using trace::Size;

// PyTorch's sizes, strides and offset, in elements of the storage.
struct Layout {
  Shape sizes;
  Shape strides;
  Size offset = 0;
};

// The same with plain numbers, for addressing memory.
struct KnownLayout {
  Ints sizes;
  Ints strides;
  int64_t offset = 0;
};

// Evaluates and specializes any symbolic sizes.
KnownLayout resolve(const Layout& layout);

// Whether resolve() would evaluate and specialize nothing.
bool is_known(const Size& size);
bool is_known(const Layout& layout);

Ints row_major_strides(IntArrayRef sizes);
KnownLayout row_major_layout(IntArrayRef sizes);

// For a Layout, false may mean that it cannot be proved.
bool is_contiguous(const Layout& layout);
bool is_contiguous(const KnownLayout& layout);

// Backs the ArrayRefs that sizes(), strides() and sym_sizes() return. Each list is built on first use. A copy starts
// empty and assignment invalidates, so TensorImpl's default copy operations stay correct.
class ShapeListCache {
 public:
  ShapeListCache() = default;
  ShapeListCache(const ShapeListCache& /*other*/) {}
  ShapeListCache& operator=(const ShapeListCache& other);
  ~ShapeListCache() {
    if (lists_.load(std::memory_order_relaxed) != nullptr) destroy();
  }

  IntArrayRef sizes(const Layout& layout);
  IntArrayRef strides(const Layout& layout);
  SymIntArrayRef sym_sizes(const Layout& layout);

 private:
  struct Lists;

  Lists& lists();
  void destroy();

  std::atomic<Lists*> lists_{nullptr};
};

}  // namespace weft::runtime
