#include <algorithm>
#include <map>

#include "inspect/dump/target.hpp"
#include "jit/cuda/executor.hpp"

namespace weft::inspection {
namespace {

namespace cuda = jit::cuda;

// As the x86 emitter would be given it.
jit::Loop ir_of(const cuda::LoopJob& job) {
  jit::Loop loop{.ports = {}, .body = job.stage->body};
  for (size_t port = 0; port < job.stage->operands.size(); ++port) {
    const int32_t id = job.form.walk_of[port];
    const cuda::Walk walk = id == jit::kNone ? cuda::Walk{jit::Step::none} : job.form.walks[id];
    const auto moves = [](jit::Step step) { return step != jit::Step::none; };
    loop.ports.push_back({.dtype = job.stage->operands[port].dtype,
                          .column_step = walk.back(),
                          .moves_with_row = std::any_of(walk.begin(), walk.end() - 1, moves)});
  }
  return loop;
}

class CudaTarget final : public Target {
 public:
  explicit CudaTarget(const cuda::Plan& plan)
      : plan_(plan), schedule_(*plan.schedule), sizes_(schedule_.symbols.size()), threads_(plan.rounds.size()) {
    for (int32_t symbol = 0; symbol < std::ssize(schedule_.symbols); ++symbol)
      sizes_.set(symbol, schedule_.symbols[symbol].typical);
    layout_ = lay_out(plan, 0, sizes_);
    for (const cuda::Command& command : layout_.commands) {
      if (const auto* const launch = std::get_if<cuda::Launch>(&command.call))
        threads_[command.round] += launch->blocks * cuda::kThreads;
    }
    for (const cuda::Round& round : plan.rounds) {
      for (const cuda::Batch& batch : round.batches) note_code(batch);
    }
  }

  std::string name() const override { return str("cuda:", int{plan_.options.device}); }

  // Those that cuBLAS starts are not known.
  int threads(int32_t kernel) const override {
    return static_cast<int>(std::min<int64_t>(threads_[kernel], INT32_MAX));
  }

  std::string listing_key(jit::StageId stage) const override {
    const Code& code = code_.at(&schedule_.stages[stage]);
    return code.loop == nullptr ? code.kernel->name : str(code.kernel->name, ' ', code.loop->form_number);
  }

  Listing listing(jit::StageId stage) const override {
    const auto& [kernel, loop] = code_.at(&schedule_.stages[stage]);
    if (loop != nullptr)
      return {.title = str("loop", loop->form_number, " of ", kernel->name),
              .ir = to_text(ir_of(*loop)),
              .code = kernel->text};
    // The kernel is one call, so the file that defines that is shown too.
    size_t file = cuda::kDeviceFileCount - 1;
    while (!kernel->files[file]) --file;
    const bool is_product = schedule_.stages[stage].kind == jit::StageKind::matmul;
    return {.title = str(is_product ? "cuBLAS, or else " : "", kernel->name),
            .code = str(cuda::kDeviceCode.at(file), '\n', kernel->text)};
  }

  void locate(jit::BufferId id, Buffer& buffer) const override {
    const cuda::Home& home = plan_.homes[id];
    const auto in_arena = layout_.arena_offsets.find(home.base);
    if (in_arena == layout_.arena_offsets.end()) return;
    buffer.place = Place::arena;
    buffer.offset = in_arena->second + sizes_.most(home.offset);
  }

  Memory memory() const override { return {.arena_bytes = layout_.arena_bytes}; }

 private:
  struct Code {
    const cuda::KernelSource* kernel = nullptr;
    const cuda::LoopJob* loop = nullptr;
  };

  void note_code(const cuda::Batch& batch) {
    const cuda::KernelSource* const kernel = &plan_.kernels[batch.kernel];
    for (const jit::Stage* const stage : batch.stages) code_[stage] = {.kernel = kernel};
    for (const cuda::StrandJob& strand : batch.strands) {
      for (const cuda::LoopJob& loop : strand.loops) code_[loop.stage] = {.kernel = kernel, .loop = &loop};
    }
  }

  const cuda::Plan& plan_;
  const jit::Schedule& schedule_;
  cuda::KnownSizes sizes_;
  cuda::Layout layout_;
  std::vector<int64_t> threads_;  // By kernel.
  std::map<const jit::Stage*, Code> code_;
};

}  // namespace

std::unique_ptr<Target> cuda_target(const jit::CompiledTrace& compiled) {
  return std::make_unique<CudaTarget>(compiled.cuda->plan());
}

}  // namespace weft::inspection
