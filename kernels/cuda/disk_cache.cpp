#include "kernels/cuda/disk_cache.hpp"

#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <vector>

#include "weft/error.hpp"

namespace weft::kernels::cuda {
namespace {

namespace fs = std::filesystem;

// Only files whose names begin so are ever removed.
constexpr std::string_view kPrefix = "weft-kernels-";
constexpr int64_t kDefaultMegabytes = 256;

std::string environment(const char* variable) {
  const char* const value = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe): weft never sets one
  return value != nullptr ? value : "";
}

fs::path folder_from_environment() {
  if (const fs::path chosen = environment("WEFT_CACHE_DIR"); !chosen.empty()) return chosen;
  if (const fs::path caches = environment("XDG_CACHE_HOME"); !caches.empty()) return caches / "weft" / "cuda";
  const fs::path home = environment("HOME");
  return home.empty() ? home : home / ".cache" / "weft" / "cuda";
}

int64_t limit_from_environment() {
  const std::string text = environment("WEFT_CACHE_MB");
  if (text.empty()) return kDefaultMegabytes << 20;
  uint32_t megabytes = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), megabytes);
  WEFT_CHECK(error == std::errc() && *end == '\0', "WEFT_CACHE_MB: '", text, "' is not a whole number");
  return int64_t{megabytes} << 20;
}

// An entry is this line, then the key, then the code.
std::string first_line(std::string_view key, std::string_view code) {
  const uLong checksum = crc32_z(0, reinterpret_cast<const Bytef*>(code.data()), code.size());
  return str("weft kernels 1 ", key.size(), ' ', code.size(), ' ', checksum, '\n');
}

}  // namespace

DiskCache& DiskCache::of_process() {
  static auto* const instance = new DiskCache(folder_from_environment(), limit_from_environment());
  return *instance;
}

fs::path DiskCache::path_of(std::string_view key) const {
  return folder_ / str(kPrefix, std::hash<std::string_view>()(key));
}

std::optional<std::string> DiskCache::find(std::string_view key) const {
  if (is_off()) return std::nullopt;
  const fs::path path = path_of(key);
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) return std::nullopt;
  std::ostringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  const std::string_view entry = contents.view();

  const size_t key_start = entry.find('\n') + 1;
  if (entry.substr(key_start, key.size()) != key) return std::nullopt;
  const std::string_view code = entry.substr(key_start + key.size());
  if (entry.substr(0, key_start) != first_line(key, code)) return std::nullopt;
  fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
  return std::string(code);
}

void DiskCache::store(std::string_view key, std::string_view code) {
  if (is_off()) return;
  const std::scoped_lock lock(mutex_);
  std::error_code error;
  fs::create_directories(folder_, error);
  const fs::path path = path_of(key);
  const fs::path partial = str(path.string(), '.', getpid());
  std::ofstream file(partial, std::ios::binary);
  const std::string heading = first_line(key, code);
  file << heading << key << code;
  file.close();
  if (file) fs::rename(partial, path, error);
  if (!file || error) fs::remove(partial, error);

  bytes_until_trim_ -= std::ssize(heading) + std::ssize(key) + std::ssize(code);
  if (bytes_until_trim_ >= 0) return;
  drop_least_recently_used();
  bytes_until_trim_ = most_bytes_ / 8;
}

// Leaves room for what may be written before the next trim.
void DiskCache::drop_least_recently_used() const {
  struct Entry {
    fs::path path;
    fs::file_time_type used;
    int64_t bytes = 0;
  };
  std::vector<Entry> entries;
  std::error_code error;
  for (fs::directory_iterator file(folder_, error), end; !error && file != end; file.increment(error)) {
    std::error_code is_gone;
    const auto bytes = static_cast<int64_t>(file->file_size(is_gone));
    if (!is_gone && file->path().filename().string().starts_with(kPrefix))
      entries.push_back({.path = file->path(), .used = file->last_write_time(is_gone), .bytes = bytes});
  }
  std::ranges::sort(entries, std::greater(), &Entry::used);
  int64_t room = most_bytes_ - (most_bytes_ / 8);
  for (const Entry& entry : entries) {
    room -= entry.bytes;
    if (room < 0) fs::remove(entry.path, error);
  }
}

}  // namespace weft::kernels::cuda
