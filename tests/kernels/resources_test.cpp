// Memory and threads.
#include <gmock/gmock.h>

#include <atomic>

#include "kernels/memory.hpp"
#include "kernels/threads.hpp"
#include "weft/error.hpp"

namespace weft::kernels {
namespace {

TEST(Memory, BlocksAreAlignedWholeAndCounted) {
  const int64_t before = bytes_in_use();
  reset_peak_bytes();
  int64_t total = 0;
  std::vector<std::pair<std::shared_ptr<std::byte>, int64_t>> blocks;
  for (int64_t bytes = 0; bytes < 10'000'000; bytes = (bytes * 3 / 2) + 1) {
    const std::shared_ptr<std::byte> block = blocks.emplace_back(allocate(bytes), bytes).first;
    ASSERT_EQ(reinterpret_cast<uintptr_t>(block.get()) % kAlignment, 0);
    std::fill_n(block.get(), bytes, static_cast<std::byte>(bytes));
    total += bytes;
  }
  for (const auto& [block, bytes] : blocks)
    EXPECT_EQ(std::count(block.get(), block.get() + bytes, static_cast<std::byte>(bytes)), bytes);
  EXPECT_EQ(bytes_in_use() - before, total);
  blocks.clear();
  EXPECT_EQ(bytes_in_use(), before);
  EXPECT_EQ(peak_bytes(), total);
}

TEST(Memory, AnAbsurdSizeThrows) { EXPECT_THROW(allocate(int64_t{1} << 60), Error); }

TEST(ParallelFor, EachTaskRunsOnceAndNoWorkerIsInTwoPlaces) {
  for (const int workers : {1, 2, 7}) {
    std::vector<std::atomic<int>> runs(1001);
    std::vector<std::atomic<bool>> is_busy(workers);
    parallel_for(std::ssize(runs), workers, [&](int64_t task, int worker) {
      EXPECT_FALSE(is_busy.at(worker).exchange(true));
      ++runs.at(task);
      is_busy.at(worker) = false;
    });
    EXPECT_TRUE(std::ranges::all_of(runs, [](const std::atomic<int>& count) { return count == 1; }));
  }
}

}  // namespace
}  // namespace weft::kernels
