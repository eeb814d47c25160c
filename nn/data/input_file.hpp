// Reads a file from start to end, unpacking it if it is gzipped.
#pragma once

#include <zlib.h>

#include <cstddef>
#include <cstdio>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace weft::data {

/// Every failure throws an `Error` that begins with the path. zlib's own `gzread` will not do, since it passes over
/// whatever follows the compressed data.
class InputFile {
 public:
  explicit InputFile(std::string path);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  /// Fills `out`, unless the contents end first, and returns the count. Checksums are verified on the way, so the
  /// contents can be trusted only once a read has come up short.
  size_t read(std::span<std::byte> out);

 private:
  /// Whether any input is waiting, after fetching more if need be.
  bool has_input();
  /// Each moves some waiting input to `out`, and returns the bytes written.
  size_t copy_some(std::span<std::byte> out);
  size_t inflate_some(std::span<std::byte> out);

  std::string path_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  std::vector<Bytef> buffer_;
  std::span<Bytef> waiting_;
  z_stream stream_{};
  bool is_gzip_ = false;
  /// A gzip file is a series of members, and may end only between two.
  bool inside_member_ = false;
};

}  // namespace weft::data
