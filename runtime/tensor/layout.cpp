#include "runtime/tensor/layout.hpp"

#include <algorithm>
#include <memory>
#include <mutex>
#include <vector>

#include "runtime/evaluation/sizes.hpp"
#include "runtime/tensor/sym_int.hpp"
#include "trace/spin_lock.hpp"
#include "trace/symbol.hpp"

namespace weft::runtime {
namespace {

template <class AnyLayout>
bool has_row_major_strides(const AnyLayout& layout) {
  decltype(layout.offset) expected = 1;
  for (size_t dim = layout.sizes.size(); dim-- > 0;) {
    if (layout.strides[dim] != expected && layout.sizes[dim] != 1) return trace::numel(layout.sizes) == 0;
    if (dim > 0) expected *= layout.sizes[dim];
  }
  return true;
}

}  // namespace

KnownLayout resolve(const Layout& layout) {
  return {.sizes = resolve(layout.sizes), .strides = resolve(layout.strides), .offset = resolve(layout.offset)};
}

bool is_known(const Size& size) { return size.is_constant() || specialized(size).is_constant(); }

bool is_known(const Layout& layout) {
  const auto are_known = [](const Shape& list) {
    return std::ranges::all_of(list, [](const Size& size) { return is_known(size); });
  };
  return are_known(layout.sizes) && are_known(layout.strides) && is_known(layout.offset);
}

Ints row_major_strides(IntArrayRef sizes) { return resolve(trace::contiguous_strides(trace::to_shape(sizes))); }

KnownLayout row_major_layout(IntArrayRef sizes) {
  return {.sizes = trace::to_ints(sizes), .strides = row_major_strides(sizes)};
}

bool is_contiguous(const Layout& layout) { return has_row_major_strides(layout); }

bool is_contiguous(const KnownLayout& layout) { return has_row_major_strides(layout); }

struct ShapeListCache::Lists {
  // Making a list may evaluate, so that is done with no lock held, perhaps by several threads.
  template <class List>
  class LazyList {
   public:
    template <class Make>
    const List& get(const Make& make) {
      if (is_made_.load(std::memory_order_acquire)) return list_;
      List made = make();
      const std::scoped_lock lock(lock_);
      if (!is_made_.load(std::memory_order_relaxed)) list_ = std::move(made);
      is_made_.store(true, std::memory_order_release);
      return list_;
    }

    void forget() { is_made_.store(false, std::memory_order_relaxed); }

   private:
    trace::SpinLock lock_;
    std::atomic<bool> is_made_{false};
    List list_;
  };

  LazyList<Ints> sizes;
  LazyList<Ints> strides;
  LazyList<std::vector<SymInt>> sym_sizes;
};

ShapeListCache& ShapeListCache::operator=(const ShapeListCache& other) {
  Lists* const lists = lists_.load();
  if (this == &other || lists == nullptr) return *this;
  lists->sizes.forget();
  lists->strides.forget();
  lists->sym_sizes.forget();
  return *this;
}

void ShapeListCache::destroy() { delete lists_.load(std::memory_order_relaxed); }

ShapeListCache::Lists& ShapeListCache::lists() {
  Lists* existing = lists_.load(std::memory_order_acquire);
  if (existing != nullptr) return *existing;
  auto fresh = std::make_unique<Lists>();
  return lists_.compare_exchange_strong(existing, fresh.get()) ? *fresh.release() : *existing;
}

IntArrayRef ShapeListCache::sizes(const Layout& layout) {
  return lists().sizes.get([&] { return resolve(layout.sizes); });
}

IntArrayRef ShapeListCache::strides(const Layout& layout) {
  return lists().strides.get([&] { return resolve(layout.strides); });
}

SymIntArrayRef ShapeListCache::sym_sizes(const Layout& layout) {
  return lists().sym_sizes.get([&] {
    std::vector<SymInt> sizes;
    sizes.reserve(layout.sizes.size());
    for (const Size& size : layout.sizes) sizes.push_back(to_sym_int(size));
    return sizes;
  });
}

}  // namespace weft::runtime
