// A step in which an allocation fails throws, and leaves every tensor whole. Each failure is tried in a new process.
//   WEFT_TEST_FAILURES=N   about how many allocations of each step to fail; 0 is all of them
#include <sys/mman.h>

#include "tests/limits/child.hpp"
#include "tests/limits/failing_allocations.hpp"
#include "tests/limits/trainee.hpp"
#include "tests/support/options_guard.hpp"
#include "tests/support/setting.hpp"

namespace weft::limits {
namespace {

using State = std::vector<support::Values>;

struct Scene {
  const char* name = "";
  int earlier_steps = 0;
  bool selects = false;
  Mode mode = Mode::fused;
  kernels::Isa best_isa = kernels::Isa::avx512;

  friend std::ostream& operator<<(std::ostream& out, const Scene& scene) { return out << scene.name; }
};

// Memory that a parent and its children both see.
template <class T>
std::shared_ptr<T> shared_with_children(size_t count) {
  const size_t bytes = count * sizeof(T);
  void* const memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  WEFT_CHECK(memory != MAP_FAILED, "mmap failed");
  return {static_cast<T*>(memory), [bytes](T* start) { munmap(start, bytes); }};
}

class OutOfMemory : public testing::TestWithParam<Scene> {
 protected:
  OutOfMemory() : options_({.isa = std::min(GetParam().best_isa, kernels::host_isa()), .threads = 2}) {}

  // A child finds out what is expected, so that this process's caches stay empty.
  void SetUp() override {
    before_ = after_ = trainee_.state();
    size_t count = 1;
    for (const support::Values& values : before_) count += 2 * values.elements.size();
    const std::shared_ptr<double> findings = shared_with_children<double>(count);
    ASSERT_TRUE(passes_in_child([&] {
      double* next = findings.get() + 1;
      const auto report = [&] {
        for (const support::Values& values : trainee_.state()) next = std::ranges::copy(values.elements, next).out;
      };
      take_earlier_steps();
      report();
      {
        const FailingAllocations none(0, 0);
        trainee_.step();
      }
      *findings = static_cast<double>(allocations_seen());
      report();
    }));
    allocations = static_cast<int64_t>(*findings);
    const double* next = findings.get() + 1;
    for (State* const state : {&before_, &after_}) {
      for (support::Values& values : *state) {
        std::copy_n(next, values.elements.size(), values.elements.begin());
        next += values.elements.size();
      }
    }
    ASSERT_FALSE(are_alike(after_[0], before_[0]));
  }

  void survive(int64_t first_failure, int64_t end_of_failures) {
    take_earlier_steps();
    bool has_thrown = false;
    try {
      const FailingAllocations failing(first_failure, end_of_failures);
      trainee_.step();
    } catch (const std::exception&) {
      has_thrown = true;
    }
    const State left = trainee_.state();
    for (size_t i = 0; i < left.size(); ++i)
      EXPECT_TRUE(are_alike(left[i], after_[i]) || (has_thrown && are_alike(left[i], before_[i]))) << "tensor " << i;

    trainee_.start_again();
    take_earlier_steps();
    trainee_.step();
    EXPECT_TRUE(std::ranges::equal(trainee_.state(), after_, are_alike)) << "a later step is wrong";
  }

  int64_t allocations = 0;

 private:
  void take_earlier_steps() {
    for (int step = 0; step < GetParam().earlier_steps; ++step) trainee_.step();
  }

  support::OptionsGuard options_;
  ModeGuard mode_{GetParam().mode};
  Trainee trainee_{GetParam().selects};
  State before_, after_;
};

TEST_P(OutOfMemory, LeavesTensorsWholeAndTrainingGoesOn) {
  const int64_t wanted = support::setting("WEFT_TEST_FAILURES", kIsSanitized ? 5 : 25);
  const int64_t stride = wanted == 0 ? 1 : std::max<int64_t>(1, allocations / wanted);
  ASSERT_GT(allocations, 0);
  // From the last, since those come closest to the writes in place.
  for (int64_t failure = allocations - 1; failure >= 0; failure -= stride) {
    EXPECT_TRUE(passes_in_child([&] { survive(failure, failure + 1); })) << "allocation " << failure << " alone";
    EXPECT_TRUE(passes_in_child([&] { survive(failure, INT64_MAX); })) << "allocations from " << failure << " on";
  }
  std::cout << "the step makes " << allocations << " allocations, and one in " << stride << " failed\n";
}

INSTANTIATE_TEST_SUITE_P(
    Steps, OutOfMemory,
    testing::Values(Scene{.name = "first"}, Scene{.name = "later", .earlier_steps = 3},
                    Scene{.name = "first_selecting", .selects = true},
                    Scene{.name = "later_selecting", .earlier_steps = 3, .selects = true},
                    Scene{.name = "eager", .earlier_steps = 1, .mode = Mode::eager},
                    Scene{.name = "interpreted", .earlier_steps = 2, .best_isa = kernels::Isa::portable}),
    testing::PrintToStringParamName());

}  // namespace
}  // namespace weft::limits
