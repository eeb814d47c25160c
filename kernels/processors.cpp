#include "kernels/processors.hpp"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <locale>
#include <set>
#include <string>
#include <thread>

namespace weft::kernels {
namespace {

namespace fs = std::filesystem;

// The program's locale might take a space for part of a number.
std::ifstream numbers_in(const fs::path& file) {
  std::ifstream stream(file);
  stream.imbue(std::locale::classic());
  return stream;
}

// Version 2 keeps both numbers in one file. With no quota, the first is "max" there, and -1 in version 1.
std::optional<double> quota_in(const fs::path& group) {
  int64_t allowed = 0;
  int64_t period = 0;
  if (!(numbers_in(group / "cpu.max") >> allowed >> period)) {
    numbers_in(group / "cpu.cfs_quota_us") >> allowed;
    numbers_in(group / "cpu.cfs_period_us") >> period;
  }
  if (allowed <= 0 || period <= 0) return std::nullopt;
  return static_cast<double>(allowed) / static_cast<double>(period);
}

}  // namespace

std::optional<double> cpu_quota(const fs::path& root) {
  std::optional<double> tightest;
  std::ifstream groups(root / "proc/self/cgroup");
  std::string number;
  std::string controllers;
  std::string name;
  while (std::getline(groups, number, ':') && std::getline(groups, controllers, ':') && std::getline(groups, name)) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    // A container may see its own group at the mount point, whatever the name, so the walk always ends there.
    const fs::path mount = root / "sys/fs/cgroup" / (controllers.empty() ? "" : "cpu");
    for (fs::path group = fs::path(name).relative_path();; group = group.parent_path()) {
      if (const std::optional<double> quota = quota_in(mount / group))
        tightest = std::min(*quota, tightest.value_or(*quota));
      if (group.empty()) break;
    }
  }
  return tightest;
}

int64_t threads_within_address_cap() {
  constexpr rlim_t kCapPerThread = 5 * kThreadAddressBytes;
  rlimit cap{.rlim_cur = RLIM_INFINITY, .rlim_max = RLIM_INFINITY};
  getrlimit(RLIMIT_AS, &cap);
  return static_cast<int64_t>(std::max<rlim_t>(2, cap.rlim_cur / kCapPerThread));
}

std::vector<int> allowed_processors() {
  cpu_set_t allowed;
  // The call fails on a machine with more processors than the set has room for.
  const bool has_mask = sched_getaffinity(getpid(), sizeof allowed, &allowed) == 0;
  std::vector<int> processors;
  for (int each = 0; each < (has_mask ? CPU_SETSIZE : static_cast<int>(std::thread::hardware_concurrency())); ++each) {
    if (!has_mask || CPU_ISSET(each, &allowed)) processors.push_back(each);
  }
  return processors;
}

int cores_among(std::span<const int> processors, const fs::path& root) {
  std::set<std::string> cores;
  for (const int processor : processors) {
    std::string siblings = "alone " + std::to_string(processor);
    std::ifstream(root / "sys/devices/system/cpu" / ("cpu" + std::to_string(processor)) /
                  "topology/thread_siblings_list") >>
        siblings;
    cores.insert(siblings);
  }
  return static_cast<int>(cores.size());
}

int usable_processors() {
  const auto allowed =
      static_cast<double>(std::min<int64_t>(cores_among(allowed_processors()), threads_within_address_cap()));
  return static_cast<int>(std::clamp(cpu_quota().value_or(allowed), 1.0, allowed));
}

const CacheSizes& host_cache_sizes() {
  static const CacheSizes host = [] {
    CacheSizes sizes;
#if defined(_SC_LEVEL1_DCACHE_SIZE)
    // A virtual machine may report the total of a cache that many cores share, so the sizes are kept plausible.
    const auto read = [](int name, int64_t& size, int64_t least, int64_t most) {
      if (const int64_t reported = sysconf(name); reported > 0) size = std::clamp(reported, least, most);
    };
    read(_SC_LEVEL1_DCACHE_SIZE, sizes.level1, 16 << 10, 128 << 10);
    read(_SC_LEVEL2_CACHE_SIZE, sizes.level2, 256 << 10, 2 << 20);
    read(_SC_LEVEL3_CACHE_SIZE, sizes.level3, 4 << 20, 32 << 20);
#endif
    return sizes;
  }();
  return host;
}

}  // namespace weft::kernels
