#include "kernels/code_memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "kernels/memory.hpp"

namespace weft::kernels {
namespace {

// clang's -fsanitize=function reads the bytes before any function that is called through a pointer.
constexpr int64_t kMargin = kAlignment;

constinit std::atomic<bool> was_refused{false};

// Each function has pages of its own, since others may be running while it is written. If all began at a page's
// start, they would compete for the same sets of the instruction cache.
int64_t next_start(int64_t spare_bytes) {
  constexpr int64_t kStride = 23;
  static constinit std::atomic<int64_t> loaded{0};
  return (kStride * loaded++) % ((spare_bytes / kAlignment) + 1) * kAlignment;
}

[[noreturn]] void throw_refusal() {
  if (!was_refused.exchange(true))
    std::fputs("weft: this system refuses executable memory, so kernels are interpreted, which is slow\n", stderr);
  throw CodeRefused("this system refuses executable memory");
}

}  // namespace

std::shared_ptr<const void> load_code(std::span<const std::byte> code) {
  const int64_t needed = kMargin + std::ssize(code);
  const int64_t bytes = round_up(needed, sysconf(_SC_PAGESIZE));
  void* const pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  WEFT_CHECK(pages != MAP_FAILED, "out of memory: cannot allocate ", bytes, " bytes for code");
  const std::shared_ptr<void> owner(pages, [bytes](void* start) { munmap(start, bytes); });

  std::byte* const start = static_cast<std::byte*>(pages) + kMargin + next_start(bytes - needed);
  std::memcpy(start, code.data(), code.size());
  if (mprotect(pages, bytes, PROT_READ | PROT_EXEC) != 0) {
    WEFT_CHECK(errno != ENOMEM, "out of memory: cannot map ", bytes, " bytes for code");
    throw_refusal();
  }
  return {owner, start};
}

void try_loading_code() {
  try {
    load_code(std::array<std::byte, 1>{});
  } catch (const CodeRefused&) {
    return;  // is_code_refused() reports it.
  }
}

bool is_code_refused() { return was_refused.load(std::memory_order_relaxed); }

}  // namespace weft::kernels
