#include "runtime/tensor/memory_format.hpp"

#include <ranges>

#include "runtime/evaluation/sizes.hpp"

namespace weft::runtime {

// PyTorch's suggest_memory_format(). Where dims of size 1 make the order ambiguous, the answer is Contiguous.
MemoryFormat suggested_format(const Layout& layout) {
  const size_t rank = layout.sizes.size();
  if ((rank != 4 && rank != 5) || layout.strides[1] == 0) return MemoryFormat::Contiguous;
  const MemoryFormat format = rank == 4 ? MemoryFormat::ChannelsLast : MemoryFormat::ChannelsLast3d;
  const Ints order = order_of(format);
  Size spanned = 0;
  for (const int64_t dim : order | std::views::reverse) {
    const bool is_open = dim == 0 && spanned == layout.strides[1];
    if (layout.sizes[dim] == 0 || is_open || !is_at_most(spanned, layout.strides[dim])) return MemoryFormat::Contiguous;
    if (dim > 0) spanned = layout.strides[dim] * layout.sizes[dim];
  }
  return format;
}

Ints order_of(MemoryFormat format) {
  if (format == MemoryFormat::Contiguous || format == MemoryFormat::Preserve) return {};
  return format == MemoryFormat::ChannelsLast ? Ints{0, 2, 3, 1} : Ints{0, 2, 3, 4, 1};
}

Ints order_for(const char* op, optional<MemoryFormat> format, ShapeRef shape, IntArrayRef usual) {
  if (!format || format == MemoryFormat::Preserve) return trace::to_ints(usual);
  Ints order = order_of(*format);
  WEFT_CHECK(order.empty() || order.size() == shape.size(), op, ": this memory format is for ", order.size(),
             " dims, but the shape is ", IntArrayRef(resolve(shape)));
  return order;
}

Layout in_order(const Layout& layout, IntArrayRef order) {
  if (order.empty()) return layout;
  return {.sizes = trace::permuted(layout.sizes, order),
          .strides = trace::permuted(layout.strides, order),
          .offset = layout.offset};
}

Layout unsqueezed(Layout layout, int dim) {
  const bool is_last = dim == trace::rank(layout.sizes);
  layout.strides.insert(layout.strides.begin() + dim, is_last ? 1 : layout.sizes[dim] * layout.strides[dim]);
  layout.sizes.insert(layout.sizes.begin() + dim, 1);
  return layout;
}

}  // namespace weft::runtime
