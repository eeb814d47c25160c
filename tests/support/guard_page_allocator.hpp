// Sanitizers cannot see generated code. This puts a page that faults hard against every buffer, temporaries included.
#pragma once

#include <algorithm>
#include <array>
#include <memory>

#include "kernels/memory.hpp"
#include "tests/support/guarded_pages.hpp"

namespace weft::support {

// A buffer seldom fills whole pages, so it takes two runs to guard both its ends.
enum class GuardedEnd : uint8_t { start, end };
inline constexpr std::array kGuardedEnds{GuardedEnd::start, GuardedEnd::end};

// While it lives, it supplies all of weft's tensor and scratch memory.
class GuardPageAllocator {
 public:
  explicit GuardPageAllocator(GuardedEnd end) {
    kernels::set_checking_allocator(end == GuardedEnd::start ? allocate<GuardedEnd::start> : allocate<GuardedEnd::end>);
  }
  GuardPageAllocator(const GuardPageAllocator&) = delete;
  GuardPageAllocator& operator=(const GuardPageAllocator&) = delete;
  ~GuardPageAllocator() { kernels::set_checking_allocator(nullptr); }

 private:
  template <GuardedEnd kEnd>
  static std::shared_ptr<std::byte> allocate(int64_t size) {
    const auto pages = std::make_shared<GuardedPages>(size);
    const std::span<std::byte> bytes =
        kEnd == GuardedEnd::start ? pages->bytes().first(size) : pages->bytes().last(size);
    // As floats these are NaN, so what is read before it is written shows.
    std::ranges::fill(bytes, std::byte{0xff});
    return {pages, bytes.data()};
  }
};

}  // namespace weft::support
