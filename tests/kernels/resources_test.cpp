// Memory and threads.
#include <gmock/gmock.h>
#include <malloc.h>

#include <array>
#include <atomic>
#include <cfenv>
#include <thread>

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

TEST(Memory, ALargeBlockOfANewSizeReleasesTheCachedOnes) {
  if (mallinfo2().arena == 0) GTEST_SKIP() << "a sanitizer has replaced malloc";
  constexpr int64_t kGiB = int64_t{1} << 30;
  const auto held = [] { return static_cast<int64_t>(mallinfo2().hblkhd); };
  const std::shared_ptr<std::byte> parameters = allocate(kGiB);
  allocate(kGiB / 8);
  const int64_t before = held();
  allocate(kGiB / 4);
  EXPECT_LT(held() - before, kGiB / 4);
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

TEST(ParallelFor, PassesOnAnExceptionAndGoesOnWorking) {
  for (int64_t thrower = 0; thrower < 200; ++thrower) {
    EXPECT_THROW(parallel_for(200, 3, [&](int64_t task, int /*worker*/) { WEFT_CHECK(task != thrower, "no"); }), Error);
    std::atomic<int64_t> sum = 0;
    parallel_for(200, 3, [&](int64_t task, int /*worker*/) { sum += task; });
    EXPECT_EQ(sum, 199 * 100);
  }
}

TEST(ParallelFor, EveryWorkerTakesTheCallersFloatingPointMode) {
  const auto count_rounded_up = [] {
    std::atomic<int> count = 0;
    parallel_for(64, 2, [&](int64_t /*task*/, int /*worker*/) {
      std::this_thread::sleep_for(std::chrono::microseconds(200));
      const volatile float tiny = 1e-30F;
      count += 1 + tiny > 1 ? 1 : 0;
    });
    return count.load();
  };
  EXPECT_EQ(count_rounded_up(), 0);
  // One register holds this and flush-to-zero.
  std::fesetround(FE_UPWARD);
  EXPECT_EQ(count_rounded_up(), 64);
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(count_rounded_up(), 0);
}

TEST(ParallelFor, NestsAndServesManyShortLivedCallers) {
  std::atomic<int64_t> runs = 0;
  const auto call = [&] {
    for (int job = 0; job < 500; ++job) {
      parallel_for(4, 2 + (job % 3), [&](int64_t /*task*/, int /*worker*/) {
        parallel_for(3, 2, [&](int64_t /*task*/, int /*worker*/) { ++runs; });
      });
    }
  };
  for (int wave = 0; wave < 5; ++wave) {
    const std::array<std::jthread, 3> callers{std::jthread(call), std::jthread(call), std::jthread(call)};
  }
  EXPECT_EQ(runs, 5 * 3 * 500 * 4 * 3);
}

}  // namespace
}  // namespace weft::kernels
