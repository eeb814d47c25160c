// WEFT_DUMP: a set of files for each new plan.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "jit/compiler.hpp"
#include "trace/capture.hpp"

namespace weft::runtime {

// Why a plan is being built. The words are empty unless the process is being dumped or profiled.
struct Occasion {
  int64_t number = 0;   // Of the plan.
  std::string cause{};  // What forced the evaluation.
  std::string miss{};   // What differed from the nearest cached plan.
  std::span<const trace::NodeNote> notes{};
};

// As jit::compile, but also writes the files, if WEFT_DUMP asks for them.
jit::CompiledTrace compile_and_dump(const trace::Graph& trace, const jit::Arguments& arguments,
                                    const jit::Options& options, const Occasion& occasion);

}  // namespace weft::runtime
