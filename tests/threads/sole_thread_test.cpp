// The hand-over from one thread's plain writes to every thread's atomic ones.
#include "trace/sole_thread.hpp"

#include <gtest/gtest.h>

#include <chrono>
#include <mutex>
#include <thread>

#include "trace/counted.hpp"
#include "trace/spin_lock.hpp"

namespace weft::trace {
namespace {

// Relaxed, so that only the protocol under test orders the threads.
class Signal {
 public:
  void raise() { is_raised_.store(true, std::memory_order_relaxed); }
  void await() const {
    while (!is_raised_.load(std::memory_order_relaxed)) std::this_thread::yield();
  }

 private:
  std::atomic<bool> is_raised_{false};
};

struct Shared : Counted<Shared> {
  int number = 0;
};

// A process has only one hand-over, so each test makes the calling thread the owner again.
class SoleThread : public testing::Test {
 protected:
  void SetUp() override {
    if (!become_owner()) GTEST_SKIP() << "membarrier() is refused here, so every write is atomic";
  }

  static bool become_owner() {
    detail::sole_thread.owner = nullptr;
    detail::join_threads();
    return writes_plainly();
  }

  static bool writes_plainly() {
    return write_shared([] { return true; }, [] { return false; });
  }
};

TEST_F(SoleThread, ASecondThreadWaitsForThePlainWriteThatIsUnderWay) {
  int count = 0;  // Not atomic, so that ThreadSanitizer reports the two writes unless they are ordered.
  Signal is_under_way;
  std::thread second([&] {
    is_under_way.await();
    write_shared([] { return 0; }, [&] { return ++count; });
  });
  const auto slow_increment = [&] {
    const int before = count;
    is_under_way.raise();
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    return count = before + 1;
  };
  write_shared(slow_increment, [] { return 0; });
  second.join();
  EXPECT_EQ(count, 2);
  EXPECT_FALSE(writes_plainly());
}

TEST_F(SoleThread, NoCountOrLockIsLostWhenASecondThreadComes) {
  constexpr int kHandOvers = 200;
  constexpr int kTurns = 2000;
  const Ref<Shared> shared = Shared::make();
  SpinLock lock;
  const auto work = [&] {
    for (int turn = 0; turn < kTurns; ++turn) {
      const std::scoped_lock guard(lock);
      ++Ref<Shared>(shared)->number;
    }
  };
  for (int hand_over = 0; hand_over < kHandOvers; ++hand_over) {
    ASSERT_TRUE(become_owner());
    Signal has_started;
    std::thread second([&] {
      has_started.raise();
      work();
    });
    has_started.await();
    work();
    second.join();
  }
  EXPECT_EQ(shared->number, 2 * kHandOvers * kTurns);
  EXPECT_EQ(shared->references(), 1);
}

// The last handle is dropped without a write, and so without a hand-over.
TEST_F(SoleThread, AnotherThreadMayDestroyWhatTheOwnerHasLetGo) {
  Ref<Shared> own = Shared::make();
  std::thread second([last = own]() mutable {
    while (last->references() > 1) std::this_thread::yield();
    EXPECT_EQ(last->number, 1);
    last.reset();
  });
  own->number = 1;
  own.reset();
  second.join();
  EXPECT_TRUE(writes_plainly());
}

}  // namespace
}  // namespace weft::trace
