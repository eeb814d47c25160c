// Records attention as one call. Long sequences are computed in blocks, as in FlashAttention.
#pragma once

#include "ops/operator.hpp"

namespace weft::ops {

// Query, key and value have the same rank and floating dtype, and their leading dims broadcast. Their lengths are not
// symbolic.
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
