// Finds the bfloat16, float16 or int8 array that a float32 value was widened from.
#pragma once

#include <optional>
#include <unordered_map>

#include "jit/simplify/rewriter.hpp"

namespace weft::jit {

class NarrowForms {
 public:
  explicit NarrowForms(Rewriter& out) : out_(out) {}

  // The narrowest array that gives this value through views and exact casts, with those views.
  std::optional<NodeId> form_of(NodeId id);

 private:
  std::optional<NodeId> narrow_cat(const GraphNode& cat);

  Rewriter& out_;
  std::unordered_map<NodeId, std::optional<NodeId>> narrow_cats_;
  int cat_depth_ = 0;
};

}  // namespace weft::jit
