// Compiled code, kept between runs. Any number of processes may share a folder. A cache that cannot be read or written
// only costs time, so nothing here throws for that.
#pragma once

#include <cstdint>
#include <filesystem>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

namespace weft::kernels::cuda {

class DiskCache {
 public:
  // With no folder, or a limit of 0, it keeps nothing.
  DiskCache(std::filesystem::path folder, int64_t most_bytes) : folder_(std::move(folder)), most_bytes_(most_bytes) {}

  // As WEFT_CACHE_DIR and WEFT_CACHE_MB set it. Throws if the second is no number.
  static DiskCache& of_process();

  // An entry holds its whole key and a checksum, so neither a collision nor damage can give the wrong code.
  std::optional<std::string> find(std::string_view key) const;
  void store(std::string_view key, std::string_view code);

 private:
  bool is_off() const { return folder_.empty() || most_bytes_ == 0; }
  std::filesystem::path path_of(std::string_view key) const;
  void drop_least_recently_used() const;

  std::filesystem::path folder_;
  int64_t most_bytes_;
  std::mutex mutex_;
  int64_t bytes_until_trim_ = 0;
};

}  // namespace weft::kernels::cuda
