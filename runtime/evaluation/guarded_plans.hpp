// The plans of one graph. They differ in their guards: the slice starts that each assumes, checked on every cache hit.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "jit/compiler.hpp"
#include "trace/key.hpp"

namespace weft::runtime {

using PlanPointer = std::shared_ptr<const jit::CompiledTrace>;

class GuardedPlans {
 public:
  GuardedPlans() = default;
  // No plan assumes the value of a scalar that `varies`.
  explicit GuardedPlans(std::vector<bool> varies) : varies_(std::move(varies)) {}

  // One whose guards hold and that fits the memory budget, or null.
  PlanPointer find(std::span<const uint64_t> scalars) const;
  // `graph` is that of `key`, or a form of it with symbols for sizes.
  PlanPointer build(const trace::Key& key, const trace::Graph& graph, std::span<const uint64_t> scalars,
                    const jit::Options& options);
  // One must have been built.
  const jit::CompiledTrace& newest() const { return *plans_.back(); }

 private:
  std::string explain(const trace::Key& key, const trace::Graph& graph, std::span<const uint64_t> scalars,
                      const jit::Options& options) const;

  std::vector<bool> varies_;
  std::vector<PlanPointer> plans_;
};

}  // namespace weft::runtime
