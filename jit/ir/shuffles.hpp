// Plans the shuffles that deinterleave records, such as xyzxyz..., into one vector per field, and the reverse.
//
// A vector is treated as independent parts of 16 bytes, each of which takes the next few records. So one network
// serves every vector width, needs no table of indices, and uses only the cheap shuffles that stay within a part.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace weft::jit {

inline constexpr int kPartBytes = 16;

// The inputs are values 0 to n - 1, and step i defines value n + i.
struct ShuffleNetwork {
  // The operands and `bits` of a VectorOp::shuffle.
  struct Step {
    int32_t low = 0;
    int32_t high = 0;
    uint8_t selector = 0;
  };

  std::vector<int> offsets;  // Of each part that is loaded or stored, in bytes past the lowest field in use.
  std::vector<Step> steps;
  std::vector<int32_t> outputs;
};

// The inputs are loaded at `offsets`, and there is an output for each of `fields`, which ascend. No byte is loaded
// from before the first element that is wanted, or from after the last.
ShuffleNetwork plan_record_load(int element_bytes, int record_size, std::span<const int> fields);

// The inputs are all the fields in order, and the outputs are stored at `offsets`.
ShuffleNetwork plan_record_store(int element_bytes, int record_size);

}  // namespace weft::jit
