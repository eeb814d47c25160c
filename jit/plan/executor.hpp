// Runs a plan.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "jit/meter.hpp"
#include "jit/plan/plan.hpp"

namespace weft::jit {

using Data = std::shared_ptr<std::byte>;

// Where launches are timed to.
struct KernelLog {
  const PlanMeter& meter;
  std::vector<KernelRun>& runs;
};

// Sets `outputs`. If this throws, no input has been changed.
void execute(const Plan& plan, std::span<const Data> inputs, std::span<const uint64_t> scalars,
             std::vector<Data>& outputs, const KernelLog* log = nullptr);

}  // namespace weft::jit
