// Memory between two pages that fault when they are touched.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <span>

#include "weft/error.hpp"

namespace weft::support {

class GuardedPages {
 public:
  explicit GuardedPages(size_t least_bytes)
      : size_((least_bytes + page_ - 1) / page_ * page_),
        mapping_(mmap(nullptr, size_ + 2 * page_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {
    WEFT_CHECK(mapping_ != MAP_FAILED, "mmap failed");
    // qemu-user refuses a length of 0.
    WEFT_CHECK(size_ == 0 || mprotect(bytes().data(), size_, PROT_READ | PROT_WRITE) == 0, "mprotect failed");
  }
  GuardedPages(const GuardedPages&) = delete;
  GuardedPages& operator=(const GuardedPages&) = delete;
  ~GuardedPages() { munmap(mapping_, size_ + 2 * page_); }

  std::span<std::byte> bytes() const { return {static_cast<std::byte*>(mapping_) + page_, size_}; }

 private:
  size_t page_ = sysconf(_SC_PAGESIZE);
  size_t size_;
  void* mapping_;
};

}  // namespace weft::support
