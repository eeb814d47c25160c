// An undo log for stores into memory that must look unchanged if the work fails.
#pragma once

#include <boost/container/small_vector.hpp>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <ranges>

namespace weft::kernels {

class Journal {
 public:
  // Call before overwriting these bytes.
  void save(std::byte* address, int64_t bytes) {
    const size_t offset = saved_.size();
    saved_.insert(saved_.end(), address, address + bytes);
    entries_.push_back({.address = address, .offset = offset, .bytes = static_cast<size_t>(bytes)});
  }

  void roll_back() const {
    for (const auto& [address, offset, bytes] : entries_ | std::views::reverse)
      std::memcpy(address, &saved_[offset], bytes);
  }

 private:
  struct Entry {
    std::byte* address;
    size_t offset;  // In `saved_`.
    size_t bytes;
  };

  boost::container::small_vector<Entry, 32> entries_;
  boost::container::small_vector<std::byte, 2048> saved_;
};

}  // namespace weft::kernels
