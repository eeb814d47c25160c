#include "kernels/code_memory.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

namespace weft::kernels {
namespace {

// A sanitizer reads the word before a function, which must therefore be on the function's own page.
TEST(CodeMemory, KeepsTheCodeWholeAndClearOfThePagesStart) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  for (const size_t size : {size_t{1}, page - 64, page - 1, page, (3 * page) + 5}) {
    const std::vector<std::byte> code(size, std::byte{0xc3});
    const std::shared_ptr<const void> loaded = load_code(code);
    EXPECT_GE(reinterpret_cast<uintptr_t>(loaded.get()) % page, sizeof(uint64_t)) << size;
    EXPECT_TRUE(std::equal(code.begin(), code.end(), static_cast<const std::byte*>(loaded.get()))) << size;
  }
}

}  // namespace
}  // namespace weft::kernels
