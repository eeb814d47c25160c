// The plans of one graph, which differ in the starts that they assume.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "jit/compiler.hpp"

namespace weft::runtime {

using PlanPointer = std::shared_ptr<const jit::CompiledTrace>;

class GuardedPlans {
 public:
  GuardedPlans() = default;
  // No plan assumes the value of a scalar that `varies`.
  explicit GuardedPlans(std::vector<bool> varies) : varies_(std::move(varies)) {}

  // One whose guards hold, or null.
  PlanPointer find(std::span<const uint64_t> scalars) const;
  PlanPointer build(const trace::Graph& graph, std::span<const uint64_t> scalars, const jit::Options& options);

 private:
  std::vector<bool> varies_;
  std::vector<PlanPointer> plans_;
};

}  // namespace weft::runtime
