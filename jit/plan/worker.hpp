// Runs a fusion group's blocks, on one thread.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "jit/plan/plan.hpp"

namespace weft::jit {

// Addresses are plain integers in a run, since generated code takes addresses and positions alike.
inline int64_t address_of(const void* pointer) { return reinterpret_cast<intptr_t>(pointer); }
inline std::byte* pointer_to(int64_t address) {
  return reinterpret_cast<std::byte*>(address);  // NOLINT(performance-no-int-to-ptr)
}

// The values of a phase's symbols and base pointers on one run.
struct Bindings {
  const Options& options;
  const Layout& layout;
  std::span<const int64_t> bases;
  std::span<const int64_t> symbols;
  kernels::Journal& journal;
  std::span<const std::shared_ptr<std::byte>> kept_weights;  // As in execute().
};

// `scratch` is the thread's own. It has the layout's scratch_bytes, and then room for any call's PortArguments.
void run_task(const Bindings& bindings, const FusionGroupProgram& group, const FusionGroupLayout& layout, int64_t task,
              std::byte* scratch);

// Combines the tasks' partial results, once all of the fusion group's tasks have run.
void finish_reductions(const Bindings& bindings, const FusionGroupProgram& group, const FusionGroupLayout& layout,
                       std::byte* scratch);

}  // namespace weft::jit
