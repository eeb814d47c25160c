#include "trace/sole_thread.hpp"

#include <gtest/gtest.h>

#include <mutex>
#include <thread>

#include "trace/builders.hpp"
#include "trace/spin_lock.hpp"

namespace weft::trace {
namespace {

// Each process has only one such moment, and ctest gives each test a process.
TEST(SoleThread, NoCountOrLockIsLostWhenASecondThreadComes) {
  constexpr int kTurns = 300'000;
  const Value shared = constant(kFloat32, 0);
  SpinLock lock;
  int turns = 0;
  const auto work = [&] {
    for (int turn = 0; turn < kTurns; ++turn) {
      const Operands copies{shared, shared};
      const std::scoped_lock guard(lock);
      ++turns;
    }
  };
  work();
  std::thread second(work);
  work();
  second.join();
  EXPECT_EQ(turns, 3 * kTurns);
  EXPECT_EQ(shared.node().references(), 1);
}

}  // namespace
}  // namespace weft::trace
