// A tensor's elements, copied out. Unlike a clone, a copy shares no buffer, so later steps still update in place.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "weft/compare.hpp"

namespace weft::nn {

struct Contents {
  bool is_defined = false;
  ScalarType dtype = kFloat32;
  std::vector<int64_t> sizes{};
  std::vector<std::byte> bytes{};
  Device device = kCPU;

  bool operator==(const Contents&) const = default;
};

Contents contents_of(const Tensor& tensor);

// They must be defined. The result is on the CPU.
Tensor to_tensor(const Contents& contents);

struct NamedContents {
  std::string name;
  Contents contents;
};

Difference largest_difference(std::span<const NamedContents> fused, std::span<const NamedContents> eager);

}  // namespace weft::nn
