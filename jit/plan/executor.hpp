// Runs a plan.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "jit/meter.hpp"
#include "jit/plan/plan.hpp"

namespace weft::jit {

using Data = std::shared_ptr<std::byte>;

struct FailedCheck {
  int32_t witness = 0;
  int64_t value = 0;
};

// Where launches are timed to.
struct KernelLog {
  const PlanMeter& meter;
  std::vector<KernelRun>& runs;
};

// Sets `outputs`, unless a check fails. If one does, or if this throws, no input has been changed.
std::optional<FailedCheck> execute(const Plan& plan, std::span<const Data> inputs, std::span<const uint64_t> scalars,
                                   std::vector<Data>& outputs, const KernelLog* log = nullptr);

}  // namespace weft::jit
