// A hash that costs one multiplication a word. The compiler hashes every node several times.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include "trace/size.hpp"

namespace weft::jit {

class QuickHash {
 public:
  void add(uint64_t word) { state_ = (std::rotl(state_, 23) ^ word) * 0x9e3779b97f4a7c15U; }
  void add_size(const trace::Size& size) { add(size.is_constant() ? size.constant() : hash_value(size)); }
  size_t value() const { return state_ ^ (state_ >> 32); }

 private:
  uint64_t state_ = 1;
};

}  // namespace weft::jit
