// Zip archives, through libzip.
#pragma once

#include <memory>

#include "nn/serialize/files.hpp"

struct zip;

namespace weft::serialize {

constexpr std::string_view kZipMagic = "PK\3\4";

class ZipReader {
 public:
  // It takes the rest of `source`.
  explicit ZipReader(Source& source);

  const std::string& name() const { return name_; }
  std::vector<std::string> entry_names() const;
  bool contains(const std::string& entry) const;

  // Both check the entry's CRC. The tensor is a vector of all its elements.
  std::string read_text(const std::string& entry);
  Tensor read_tensor(const std::string& entry, ScalarType dtype);

 private:
  // Throws if the archive cannot hold an entry that large, so that a corrupt size decides no allocation.
  int64_t checked_size(const std::string& entry);
  void read_into(const std::string& entry, std::span<std::byte> bytes) const;

  std::string name_;
  std::vector<std::byte> bytes_;  // Of an archive that is not a regular file.
  uint64_t unread_bytes_ = 0;     // Compressed. Entries may overlap, but together they cannot exceed the archive.
  std::shared_ptr<zip> archive_;
};

// The entries are stored as they are, in this order.
std::vector<char> zip_of(const std::vector<std::pair<std::string, std::string>>& entries);

}  // namespace weft::serialize
