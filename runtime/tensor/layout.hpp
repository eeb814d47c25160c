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

// The same as numbers, for reaching memory.
struct KnownLayout {
  Ints sizes;
  Ints strides;
  int64_t offset = 0;
};

// Computes the sizes that it must.
KnownLayout resolve(const Layout& layout);

// Whether resolve() would compute nothing and pin nothing.
bool is_known(const Size& size);
bool is_known(const Layout& layout);

Ints row_major_strides(IntArrayRef sizes);
KnownLayout row_major_layout(IntArrayRef sizes);

// For a Layout, false may mean that it cannot be proved.
bool is_contiguous(const Layout& layout);
bool is_contiguous(const KnownLayout& layout);

// The lists that a tensor lends to its user. Each is made when a thread first asks, and stays as long as the tensor.
// Copying copies none, and assigning forgets them, so a tensor's layout and lists may be copied together.
class LentLists {
 public:
  LentLists() = default;
  LentLists(const LentLists& /*other*/) {}
  LentLists& operator=(const LentLists& other);
  ~LentLists() {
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
