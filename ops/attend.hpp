// The arithmetic of attention. Its arguments have one rank and one floating dtype, and their leading dims broadcast.
#pragma once

#include <optional>

#include "ops/random.hpp"

namespace weft::runtime {

struct Attention {
  Shape batch;    // The leading dims of the result.
  Variable mask;  // Or nothing. It broadcasts to the scores, and has their rank.
  double scale = 1;
  bool is_causal = false;
  double dropout = 0;
  std::optional<RandomStream> draws{};  // If there is dropout.
};

// The lengths of the sequences are constants.
Variable attend(const Variable& query, const Variable& key, const Variable& value, const Attention& form);

}  // namespace weft::runtime
