#include <algorithm>
#include <map>

#include "inspect/dump/target.hpp"
#include "jit/cuda/executor.hpp"

namespace weft::inspection {
namespace {

namespace cuda = jit::cuda;

// The loop in the form that the x86 emitter takes, which has a printer.
jit::Loop ir_of(const cuda::LoopJob& job) {
  jit::Loop loop{.ports = {}, .body = job.kernel->body};
  for (size_t port = 0; port < job.kernel->operands.size(); ++port) {
    const int32_t id = job.form.ports[port].walk;
    const cuda::Walk walk = id == jit::kNone ? cuda::Walk{jit::Step::none} : job.form.walks[id];
    const auto moves = [](jit::Step step) { return step != jit::Step::none; };
    loop.ports.push_back({.dtype = job.kernel->operands[port].dtype,
                          .column_step = walk.back(),
                          .moves_with_row = std::any_of(walk.begin(), walk.end() - 1, moves)});
  }
  return loop;
}

class CudaTarget final : public Target {
 public:
  explicit CudaTarget(const cuda::Plan& plan)
      : plan_(plan), schedule_(*plan.schedule), sizes_(schedule_.symbols.size()), threads_(plan.regions.size()) {
    for (int32_t symbol = 0; symbol < std::ssize(schedule_.symbols); ++symbol)
      sizes_.set(symbol, schedule_.symbols[symbol].hint);
    layout_ = lay_out(plan, 0, sizes_);
    for (const cuda::Command& command : layout_.commands) {
      if (const auto* const launch = std::get_if<cuda::GridLaunch>(&command.call))
        threads_[command.region] += launch->blocks * plan.device_kernels[launch->device_kernel].threads;
    }
    for (const cuda::ParallelRegion& region : plan.regions) {
      for (const cuda::Batch& batch : region.batches) note_code(batch);
    }
  }

  std::string name() const override { return str("cuda:", int{plan_.options.device}); }

  // Excludes the threads that NVIDIA's libraries start, which are not known.
  int threads(int32_t launch) const override {
    return static_cast<int>(std::min<int64_t>(threads_[launch], INT32_MAX));
  }

  std::string listing_key(jit::KernelId kernel) const override {
    const Code& code = code_.at(&schedule_.kernels[kernel]);
    if (code.device_kernel == nullptr) return kind_name(schedule_.kernels[kernel]);
    return code.loop == nullptr ? code.device_kernel->name : str(code.device_kernel->name, ' ', code.loop->form_number);
  }

  Listing listing(jit::KernelId kernel) const override {
    const auto& [device_kernel, loop] = code_.at(&schedule_.kernels[kernel]);
    if (device_kernel == nullptr) return {.title = kind_name(schedule_.kernels[kernel])};
    if (loop != nullptr)
      return {.title = str("loop", loop->form_number, " of ", device_kernel->name),
              .ir = to_text(ir_of(*loop)),
              .code = device_kernel->text};
    // The generated source only calls a library function, so the file that defines the function is shown too.
    size_t file = cuda::kDeviceFileCount - 1;
    while (!device_kernel->files[file]) --file;
    const bool is_matmul = schedule_.kernels[kernel].kind == jit::KernelKind::matmul;
    return {.title = str(is_matmul ? "cuBLASLt, or else " : "", device_kernel->name),
            .code = str(cuda::kDeviceCode.at(file), '\n', device_kernel->text)};
  }

  void locate(jit::BufferId id, Buffer& buffer) const override {
    const cuda::Address& address = plan_.addresses[id];
    const auto in_arena = layout_.arena_offsets.find(address.base);
    if (in_arena == layout_.arena_offsets.end()) return;
    buffer.place = Place::arena;
    buffer.offset = in_arena->second + sizes_.most(address.offset);
  }

  Memory memory() const override { return {.arena_bytes = layout_.arena_bytes}; }

 private:
  struct Code {
    const cuda::DeviceKernelSource* device_kernel = nullptr;
    const cuda::LoopJob* loop = nullptr;
  };

  void note_code(const cuda::Batch& batch) {
    const cuda::DeviceKernelSource* const device_kernel =
        batch.device_kernel == jit::kNone ? nullptr : &plan_.device_kernels[batch.device_kernel];
    for (const jit::Kernel* const kernel : batch.kernels) code_[kernel] = {.device_kernel = device_kernel};
    for (const cuda::FusionGroupJob& group : batch.groups) {
      for (const cuda::LoopJob& loop : group.loops)
        code_[loop.kernel] = {.device_kernel = device_kernel, .loop = &loop};
    }
  }

  const cuda::Plan& plan_;
  const jit::Schedule& schedule_;
  cuda::KnownSizes sizes_;
  cuda::Layout layout_;
  std::vector<int64_t> threads_;  // By launch.
  std::map<const jit::Kernel*, Code> code_;
};

}  // namespace

std::unique_ptr<Target> cuda_target(const jit::CompiledTrace& compiled) {
  return std::make_unique<CudaTarget>(compiled.cuda->plan());
}

}  // namespace weft::inspection
