#pragma once

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <functional>

namespace weft::limits {

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr bool kIsSanitized = true;
#else
constexpr bool kIsSanitized = false;
#endif

// Runs `work` in a forked process, where it must throw nothing and fail no expectation. A hang ends by a signal.
inline testing::AssertionResult passes_in_child(const std::function<void()>& work) {
  constexpr unsigned kPatienceSeconds = 300;
  const testing::TestResult& result = *testing::UnitTest::GetInstance()->current_test_info()->result();
  const int earlier_failures = result.total_part_count();
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    alarm(kPatienceSeconds);
    EXPECT_NO_THROW(work());
    std::fflush(nullptr);
    _exit(result.total_part_count() > earlier_failures ? 1 : 0);
  }
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) != child) return testing::AssertionFailure() << "no child was made";
  if (WIFSIGNALED(status)) return testing::AssertionFailure() << "the child died of signal " << WTERMSIG(status);
  return WEXITSTATUS(status) == 0 ? testing::AssertionSuccess() : testing::AssertionFailure() << "the child failed";
}

}  // namespace weft::limits
