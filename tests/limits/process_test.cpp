// Generated code under a system's policies, fork() and exit.
#include <gmock/gmock.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <fstream>
#include <thread>

#include "kernels/memory.hpp"
#include "kernels/processors.hpp"
#include "tests/limits/child.hpp"
#include "tests/limits/trainee.hpp"
#include "tests/support/cost.hpp"
#include "tests/support/generated_code.hpp"
#include "tests/support/guard_page_allocator.hpp"
#include "trace/node.hpp"

namespace weft::limits {
namespace {

using testing::ExitedWithCode;

class Process : public support::FusedTest {
 protected:
  // A death test then starts the program anew, so nothing has been compiled in it.
  Process() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }

  static void expect_right_steps(int64_t rows) {
    Trainee trainee;
    Trainee oracle;
    for (int step = 0; step < 3; ++step) {
      const float loss = trainee.step(rows);
      const ModeGuard reference(Mode::reference);
      EXPECT_NEAR(loss, oracle.step(rows), 1e-4);
    }
  }

  [[noreturn]] static void exit_with_verdict() { std::exit(HasFailure() ? 1 : 0); }
};

class GeneratedCode : public Process {
 protected:
  void SetUp() override {
    if (current_isa() == std::string("portable")) GTEST_SKIP() << "no code is generated here";
  }
};

// From now on, this process's mmap and mprotect fail if they ask for all of `access`.
void refuse(uint32_t access) {
  constexpr uint32_t kAccessArgument = offsetof(seccomp_data, args) + (2 * sizeof(uint64_t));
  std::array<sock_filter, 8> filter{
      {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
       BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mmap, 1, 0), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 0, 4),
       BPF_STMT(BPF_LD | BPF_W | BPF_ABS, kAccessArgument), BPF_STMT(BPF_ALU | BPF_AND | BPF_K, access),
       BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, access, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EACCES),
       BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog program{.len = filter.size(), .filter = filter.data()};
  ASSERT_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
  ASSERT_EQ(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program), 0);
}

TEST_F(GeneratedCode, IsNeverWritableAndExecutableAtOnce) {
  const auto train = [] {
    refuse(PROT_WRITE | PROT_EXEC);
    expect_right_steps(100);
    EXPECT_GT(support::generated_code_bytes(), 0);
    exit_with_verdict();
  };
  EXPECT_EXIT(train(), ExitedWithCode(0), testing::Eq(""));
}

TEST_F(GeneratedCode, WhereRefusedIsInterpretedAfterOneWarning) {
  const auto train = [](bool has_compiled) {
    if (has_compiled) expect_right_steps(100);
    refuse(PROT_EXEC);
    expect_right_steps(37);
    expect_right_steps(5);
    EXPECT_STREQ(current_isa(), "portable");
    exit_with_verdict();
  };
  const auto one_warning = testing::MatchesRegex("weft: this system refuses executable memory[^\n]*\n");
  EXPECT_EXIT(train(false), ExitedWithCode(0), one_warning);
  EXPECT_EXIT(train(true), ExitedWithCode(0), one_warning);
}

TEST_F(GeneratedCode, AndAllOtherMemoryStayFlatAsSizesKeepChanging) {
  Trainee trainee(/*selects=*/true);
  const auto levels_after_every_size = [&] {
    for (int64_t rows = 1; rows <= Trainee::kRows; ++rows) trainee.step(rows);
    return std::array{support::generated_code_bytes(), kernels::bytes_in_use(), trace::live_nodes()};
  };
  for (int round = 0; round < 3; ++round) levels_after_every_size();
  const auto settled = levels_after_every_size();
  EXPECT_EQ(levels_after_every_size(), settled);
}

TEST_F(Process, GuardPagesCatchAStrayAccessAtEitherEnd) {
  const auto read_beside = [](support::GuardedEnd end, int64_t place) {
    const support::GuardPageAllocator allocator(end);
    const Tensor tensor = ones({5});
    std::exit(static_cast<int>(static_cast<const volatile float*>(tensor.data_ptr())[place]));
  };
  EXPECT_EXIT(read_beside(support::GuardedEnd::end, 4), ExitedWithCode(1), "");
  const auto is_caught = [](int status) {
    return kIsSanitized ? status != 0 : testing::KilledBySignal(SIGSEGV)(status);
  };
  EXPECT_EXIT(read_beside(support::GuardedEnd::end, 5), is_caught, "");
  EXPECT_EXIT(read_beside(support::GuardedEnd::start, -1), is_caught, "");
}

TEST_F(Process, AChildAndItsParentBothCompileAndTrainAfterFork) {
  expect_right_steps(Trainee::kRows);
  const Tensor pending = ones({300, 300}).mm(ones({300, 300}));
  EXPECT_TRUE(passes_in_child([&] {
    EXPECT_EQ(pending[7][7].item<float>(), 300);
    expect_right_steps(Trainee::kRows);
    expect_right_steps(33);
  }));
  expect_right_steps(77);
  expect_right_steps(Trainee::kRows);
  EXPECT_EQ(pending[7][7].item<float>(), 300);
}

TEST_F(Process, AChildMayUseOrDestroyALoaderWithWorkers) {
  if (kIsSanitized) GTEST_SKIP() << "a sanitizer's allocator stays locked in the child if a worker was inside it";
  auto loader =
      data::make_data_loader(data::datasets::TensorDataset(ones({8, 2})), data::DataLoaderOptions(2).workers(2));
  const auto count_samples = [&] {
    size_t samples = 0;
    for (const auto& batch : *loader) samples += batch.size();
    return samples;
  };
  EXPECT_EQ(count_samples(), 8);
  EXPECT_TRUE(passes_in_child([&] { EXPECT_EQ(count_samples(), 8); }));
  EXPECT_TRUE(passes_in_child([&] { loader.reset(); }));
  EXPECT_EQ(count_samples(), 8);
}

TEST_F(Process, ACapOnAddressesLimitsTheThreads) {
  if (kIsSanitized) GTEST_SKIP() << "a sanitizer cannot run under a cap on addresses";
  EXPECT_TRUE(passes_in_child([] {
    const rlimit cap{.rlim_cur = 1024 * support::kMiB, .rlim_max = 1024 * support::kMiB};
    ASSERT_EQ(setrlimit(RLIMIT_AS, &cap), 0);
    EXPECT_EQ(kernels::threads_within_address_cap(), 3);
    EXPECT_LE(kernels::usable_processors(), 3);
  }));
}

TEST_F(Process, TrainsWhereNoThreadCanBeStarted) {
  if (kIsSanitized) GTEST_SKIP() << "a sanitizer starts a thread at exit";
  const auto train = [] {
    constexpr uid_t kNobody = 65534;
    const rlimit cap{.rlim_cur = 1, .rlim_max = 1};
    ASSERT_TRUE(getuid() != 0 || setuid(kNobody) == 0);  // The limit does not bind root.
    ASSERT_EQ(setrlimit(RLIMIT_NPROC, &cap), 0);
    set_num_threads(8);
    expect_right_steps(Trainee::kRows);
    exit_with_verdict();
  };
  EXPECT_EXIT(train(), ExitedWithCode(0), "");
}

// It is made before anything of weft's, and so destroyed after it all.
struct TrainsAtExit {
  ~TrainsAtExit() {
    if (!pending.defined()) return;
    Trainee().step();
    std::cerr << "at exit: " << pending.sum().item<float>() << ' ' << nn::Linear(1, 1)->name();
  }
  Tensor pending;
} trains_at_exit;

const Tensor kMadeBeforeMain = arange(4) * 2;

TEST_F(Process, StaticTensorsWorkBeforeMainAndDuringExit) {
  const auto leave = [] {
    expect_right_steps(Trainee::kRows);
    EXPECT_THAT(nn::Linear(1, 1)->name(), testing::HasSubstr("Linear"));
    trains_at_exit.pending = kMadeBeforeMain + 1;
    exit_with_verdict();
  };
  EXPECT_EXIT(leave(), ExitedWithCode(0), "at exit: 16 .*Linear");
}

TEST_F(Process, MayExitWithWorkPendingOnAnyThread) {
  const auto leave = [] {
    static Tensor chain = ones({8}, requires_grad());
    std::thread([] {
      for (int link = 0; link < 100'000; ++link) chain = chain * 1.0001;
    }).join();
    std::exit(3);
  };
  EXPECT_EXIT(leave(), ExitedWithCode(3), testing::Eq(""));
}

}  // namespace
}  // namespace weft::limits
