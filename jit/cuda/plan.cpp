#include "jit/cuda/plan.hpp"

#include <algorithm>
#include <unordered_map>

#include "jit/cuda/loop_source.hpp"
#include "jit/cuda/places.hpp"
#include "jit/tuning/cuda.hpp"

namespace weft::jit::cuda {
namespace {

// The strands that one kernel will run, and the distinct loops among them.
class LoopBatch {
 public:
  bool is_full() const { return instructions_ > tuning::kMostInstructionsInKernel; }
  bool is_empty() const { return strands_.empty(); }

  void add(const Schedule& schedule, const Strand& strand) {
    StrandJob& job =
        strands_.emplace_back(StrandJob{.units = strand.stages.size() > 1 ? strand.units : 1, .loops = {}});
    for (const StageId id : strand.stages) {
      const Stage& stage = schedule.stages[id];
      LoopForm form = form_of(stage, schedule.buffers);
      const auto [known, is_new] = numbers_.try_emplace(loop_source(stage, form), texts_.size());
      if (is_new) {
        texts_.push_back(&known->first);
        instructions_ += tuning::kInstructionsInAnyLoop + stage.body.size();
        reduces_ = reduces_ || form.reductions > 0;
      }
      job.loops.push_back({.stage = &stage, .form = std::move(form), .form_number = known->second});
    }
  }

  KernelSource kernel() const { return loop_kernel(texts_, reduces_); }
  std::vector<StrandJob> take_strands() { return std::move(strands_); }

 private:
  std::vector<StrandJob> strands_;
  std::unordered_map<std::string, int32_t> numbers_;  // By text.
  std::vector<const std::string*> texts_;
  size_t instructions_ = 0;
  bool reduces_ = false;
};

class PlanBuilder {
 public:
  explicit PlanBuilder(Plan& plan) : plan_(plan), schedule_(*plan.schedule) {}

  void add_round(const Kernel& kernel) {
    Round& round = plan_.rounds.emplace_back();
    LoopBatch loops;
    const auto finish_loops = [&] {
      if (!loops.is_empty())
        round.batches.push_back({.kernel = id_of(loops.kernel()), .strands = loops.take_strands()});
      loops = LoopBatch();
    };
    for (const Strand& strand : kernel.strands) {
      const Stage& first = schedule_.stages[strand.stages.front()];
      if (first.kind == StageKind::loop) {
        loops.add(schedule_, strand);
        if (loops.is_full()) finish_loops();
      } else {
        batch_for(id_of(library_kernel(first)), round).stages.push_back(&first);
      }
    }
    finish_loops();
  }

  KernelId id_of(KernelSource kernel) {
    const auto [known, is_new] = ids_.try_emplace(kernel.text, plan_.kernels.size());
    if (is_new) plan_.kernels.push_back(std::move(kernel));
    return known->second;
  }

 private:
  static Batch& batch_for(KernelId kernel, Round& round) {
    const auto known = std::ranges::find(round.batches, kernel, &Batch::kernel);
    return known != round.batches.end() ? *known : round.batches.emplace_back(Batch{.kernel = kernel});
  }

  Plan& plan_;
  const Schedule& schedule_;
  std::unordered_map<std::string, KernelId> ids_;  // By text.
};

}  // namespace

Plan build_plan(std::shared_ptr<const Schedule> schedule, int32_t input_count) {
  Plan plan;
  plan.options = schedule->target.options;
  plan.schedule = std::move(schedule);
  PlanBuilder builder(plan);
  for (const Kernel& kernel : plan.schedule->kernels) builder.add_round(kernel);
  find_places(plan, input_count);
  if (!plan.buffers.symbol_reads.empty()) plan.sizes_kernel = builder.id_of(sizes_kernel());
  return plan;
}

}  // namespace weft::jit::cuda
