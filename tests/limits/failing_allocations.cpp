#include "tests/limits/failing_allocations.hpp"

#include <sys/mman.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <new>

namespace weft::limits {
namespace {

constinit std::atomic<bool> is_armed{false};
constinit std::atomic<int64_t> seen{0};
constinit std::atomic<int64_t> first_failure{0};
constinit std::atomic<int64_t> end_of_failures{0};

bool must_fail() {
  if (!is_armed) return false;
  const int64_t number = seen++;
  const bool fails = number >= first_failure && number < end_of_failures;
  if (fails) errno = ENOMEM;
  return fails;
}

}  // namespace

FailingAllocations::FailingAllocations(int64_t first, int64_t end) {
  seen = 0;
  first_failure = first;
  end_of_failures = end;
  is_armed = true;
}

FailingAllocations::~FailingAllocations() { is_armed = false; }

int64_t allocations_seen() { return seen; }

}  // namespace weft::limits

using weft::limits::must_fail;

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker's --wrap fixes these names.
extern "C" {
void* __real_malloc(size_t bytes);
void* __real_realloc(void* block, size_t bytes);
int __real_posix_memalign(void** block, size_t alignment, size_t bytes);
void* __real_mmap(void* start, size_t bytes, int access, int flags, int file, off_t offset);

void* __wrap_malloc(size_t bytes) { return must_fail() ? nullptr : __real_malloc(bytes); }

void* __wrap_realloc(void* block, size_t bytes) { return must_fail() ? nullptr : __real_realloc(block, bytes); }

int __wrap_posix_memalign(void** block, size_t alignment, size_t bytes) {
  return must_fail() ? ENOMEM : __real_posix_memalign(block, alignment, bytes);
}

void* __wrap_mmap(void* start, size_t bytes, int access, int flags, int file, off_t offset) {
  return must_fail() ? MAP_FAILED : __real_mmap(start, bytes, access, flags, file, offset);
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept { return __wrap_malloc(bytes); }

void* operator new(size_t bytes) {
  void* const block = __wrap_malloc(bytes);
  if (block == nullptr) throw std::bad_alloc();
  return block;
}

void operator delete(void* block) noexcept { std::free(block); }

void operator delete(void* block, size_t /*bytes*/) noexcept { std::free(block); }
