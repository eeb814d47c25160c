// The processors that this process runs on: how many it can keep busy, and their caches.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <vector>

namespace weft::kernels {

// The tightest CPU quota of this process's control group and those above it, in processors. `root` holds proc/ and
// sys/.
std::optional<double> cpu_quota(const std::filesystem::path& root = "/");

// What one thread reserves, for its stack and for malloc.
constexpr size_t kThreadAddressBytes = size_t{68} << 20;

// How many threads fit in a fifth of `ulimit -v`, or else two.
int64_t threads_within_address_cap();

// The processors in the affinity mask.
std::vector<int> allowed_processors();

// How many physical cores they are on. Hyperthreads of one core share its vector units, so a second gains nothing.
int cores_among(std::span<const int> processors, const std::filesystem::path& root = "/");

// The allowed cores, limited by the address cap and the CPU quota. More threads would use up the quota early in each
// period, and then all be throttled.
int usable_processors();

// The data caches that one core can use, in bytes. They may steer speed, but never the order of a sum.
struct CacheSizes {
  int64_t level1 = int64_t{32} << 10;
  int64_t level2 = int64_t{512} << 10;
  int64_t level3 = int64_t{32} << 20;
};

// A size that the machine does not report keeps its default.
const CacheSizes& host_cache_sizes();

}  // namespace weft::kernels
