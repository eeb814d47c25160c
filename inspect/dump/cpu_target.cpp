#include <algorithm>
#include <map>

#include "inspect/dump/target.hpp"
#include "inspect/dump/words.hpp"
#include "jit/plan/memory_plan.hpp"
#include "jit/x86/matmul_compiler.hpp"

namespace weft::inspection {
namespace {

class CpuTarget final : public Target {
 public:
  CpuTarget(const jit::CompiledTrace& compiled, const jit::Intermediates& intermediates)
      : plan_(compiled.plan), schedule_(*intermediates.schedule) {
    jit::Plan plan = plan_;
    plan.schedule = intermediates.schedule;
    for (const jit::SymbolSource& symbol : schedule_.symbols) symbols_.push_back(symbol.hint);
    symbols_.resize(plan.symbol_count);
    for (const jit::Phase& phase : plan.phases) {
      lay_out(plan, phase, symbols_, layouts_.emplace_back());
      phase_of_.resize(phase.end_launch, layouts_.size() - 1);
    }
    for (const jit::LaunchProgram& launch : plan_.launches) {
      for (const jit::FusionGroupProgram& group : launch.groups) note_loops(group);
    }
    jit::Plan memory;
    const auto inputs = static_cast<int32_t>(intermediates.simplified.input_is_donated.size());
    starts_ = plan_memory(schedule_, jit::SizeFacts(intermediates.simplified), inputs, memory);
  }

  std::string name() const override {
    return str(isa_name(plan_.options.isa), ", ", counted(plan_.options.threads, "thread"));
  }

  int threads(int32_t launch) const override {
    const size_t phase = phase_of_[launch];
    return layouts_[phase].launches[launch - plan_.phases[phase].first_launch].threads;
  }

  std::string listing_key(jit::KernelId id) const override {
    if (const auto loop = loops_.find(id); loop != loops_.end()) return to_text(loop->second->loop());
    const jit::Kernel& kernel = schedule_.kernels[id];
    const ScalarType dtype = kernel.operands.back().dtype;
    const bool has_tile =
        kernel.kind == jit::KernelKind::matmul && plan_.options.isa != kernels::Isa::portable && isFloatingType(dtype);
    return has_tile ? str("register tile of ", dtype_name(dtype), " matmuls") : "";
  }

  Listing listing(jit::KernelId id) const override {
    if (!loops_.contains(id)) {
      const ScalarType dtype = schedule_.kernels[id].operands.back().dtype;
      return {.title = listing_key(id), .code = jit::x86::tile_assembly(dtype, plan_.options.isa)};
    }
    const jit::RunnableLoop& loop = *loops_.at(id);
    const bool is_compiled = loop.isa() != kernels::Isa::portable;
    return {.title = is_compiled ? "loop" : "interpreted loop",
            .ir = listing_key(id),
            .code = is_compiled ? jit::x86::loop_assembly(loop.loop(), loop.isa()) : ""};
  }

  void locate(jit::BufferId id, Buffer& buffer) const override {
    const jit::Anchor& start = starts_[id];
    buffer.offset = layouts_[phase_of_[buffer.first_launch]].offsets[start.slot];
    if (start.base == jit::kArenaBase) buffer.place = Place::arena;
    if (start.base != jit::kScratchBase) return;
    buffer.place = Place::scratch;
    for (const jit::FusionGroupProgram& group : plan_.launches[buffer.first_launch].groups) {
      const auto block = std::ranges::find(group.scratch, start.slot, &jit::Temporary::slot);
      if (block != group.scratch.end()) buffer.bytes = value_at(block->bytes, symbols_);
    }
  }

  Memory memory() const override {
    Memory memory;
    for (const jit::Layout& layout : layouts_) {
      memory.arena_bytes = std::max(memory.arena_bytes, layout.arena_bytes);
      memory.scratch_bytes = std::max(memory.scratch_bytes, layout.scratch_bytes);
    }
    return memory;
  }

 private:
  // A kernel may have a loop that zeroes its results before its main loop. The last one noted is the main loop.
  void note_loops(const jit::FusionGroupProgram& group) {
    for (const jit::Call& call : group.calls) {
      if (const auto* const loop = std::get_if<jit::LoopCall>(&call)) loops_[loop->kernel] = loop->loop.get();
    }
  }

  const jit::Plan& plan_;
  const jit::Schedule& schedule_;
  std::vector<int64_t> symbols_;
  std::vector<jit::Layout> layouts_;  // By phase.
  std::vector<size_t> phase_of_;      // By launch.
  std::vector<jit::Anchor> starts_;   // By buffer.
  std::map<jit::KernelId, const jit::RunnableLoop*> loops_;
};

}  // namespace

std::unique_ptr<Target> cpu_target(const jit::CompiledTrace& compiled, const jit::Intermediates& intermediates) {
  return std::make_unique<CpuTarget>(compiled, intermediates);
}

}  // namespace weft::inspection
