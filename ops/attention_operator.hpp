// The arithmetic of attention.
#pragma once

#include "ops/operator.hpp"

namespace weft::ops {

// The sequences have one rank and one floating dtype, and their leading dims broadcast. Their lengths are numbers.
struct AttentionArguments {
  Variable query;
  Variable key;
  Variable value;
  Variable mask{};  // Or null. It broadcasts to the scores, and has their rank.
  double scale = 1;
  bool is_causal = false;
  double dropout = 0;
};

Variable attend(const AttentionArguments& arguments);

}  // namespace weft::ops
