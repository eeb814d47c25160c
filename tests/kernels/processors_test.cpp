#include "kernels/processors.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>

#include "tests/support/grouped_digits.hpp"
#include "weft/error.hpp"

namespace weft::kernels {
namespace {

namespace fs = std::filesystem;

class CpuQuota : public testing::Test {
 protected:
  void TearDown() override { fs::remove_all(root); }

  void write(const std::string& name, const std::string& text) const {
    fs::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  }

  const fs::path root = fs::path(testing::TempDir()) / ("weft_quota_" + std::to_string(getpid()));
};

TEST_F(CpuQuota, IsNoneWithoutGroupsOrLimits) {
  EXPECT_EQ(cpu_quota(root), std::nullopt);
  write("proc/self/cgroup", "1:cpu:/\n0::/\n");
  write("sys/fs/cgroup/cpu.max", "max 100000\n");
  write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(cpu_quota(root), std::nullopt);
}

using Cores = CpuQuota;

TEST_F(Cores, HyperthreadsOfOneCountOnce) {
  for (const int processor : {0, 1, 2, 3})
    write(str("sys/devices/system/cpu/cpu", processor, "/topology/thread_siblings_list"),
          processor % 2 == 0 ? "0,2\n" : "1,3\n");
  EXPECT_EQ(cores_among(std::array{0, 1, 2, 3}, root), 2);
  EXPECT_EQ(cores_among(std::array{0, 2}, root), 1);
  EXPECT_EQ(cores_among(std::array{0, 1, 4, 5}, root), 4);
}

TEST_F(CpuQuota, IsTheTightestOnTheWayUp) {
  write("proc/self/cgroup", "0::/pods/one:a/task\n");
  write("sys/fs/cgroup/pods/one:a/task/cpu.max", "800000 100000\n");
  write("sys/fs/cgroup/pods/one:a/cpu.max", "250000 100000\n");
  write("sys/fs/cgroup/pods/cpu.max", "max 100000\n");
  EXPECT_EQ(cpu_quota(root), 2.5);
}

TEST_F(CpuQuota, IsReadUnderALocaleThatGroupsDigitsWithSpaces) {
  write("proc/self/cgroup", "0::/\n");
  write("sys/fs/cgroup/cpu.max", "150000 100000\n");
  const support::GroupedDigits locale(' ');
  EXPECT_EQ(cpu_quota(root), 1.5);
}

TEST_F(CpuQuota, OfVersionOneIsFoundAtAContainersMountPoint) {
  write("proc/self/cgroup", "5:cpuset:/other\n3:cpu,cpuacct:/docker/abc\n");
  write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n");
  write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(cpu_quota(root), 0.5);
}

}  // namespace
}  // namespace weft::kernels
