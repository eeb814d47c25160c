#include "jit/backend.hpp"

#include <algorithm>
#include <mutex>
#include <unordered_map>

#include "jit/counters.hpp"
#include "jit/ir/interpreter.hpp"
#include "jit/tuning/codegen.hpp"
#include "jit/x86/matmul_compiler.hpp"
#include "kernels/matmul_vector.hpp"

namespace weft::jit {
namespace {

using kernels::Isa;

class LoopCache {
 public:
  std::shared_ptr<const RunnableLoop> find_or_compile(Loop loop, Isa isa) {
    const size_t hash = hash_value(loop);
    const std::scoped_lock lock(mutex_);
    const auto [first, last] = loops_.equal_range(hash);
    for (auto match = first; match != last; ++match) {
      if (match->second->isa() == isa && match->second->loop() == loop) return match->second;
    }

    if (instructions_ > next_sweep_) drop_unused();
    instructions_ += loop.body.size();
    if (isa != Isa::portable) counters.kernels_compiled.add(1);
    return loops_.emplace(hash, std::make_shared<const RunnableLoop>(std::move(loop), isa))->second;
  }

 private:
  // Besides the loops of cached plans, about this many instructions' worth are kept.
  static constexpr size_t kSpareInstructions = 100'000;

  void drop_unused() {
    std::erase_if(loops_, [&](const auto& entry) {
      const bool is_unused = entry.second.use_count() == 1;
      if (is_unused) instructions_ -= entry.second->loop().body.size();
      return is_unused;
    });
    next_sweep_ = instructions_ + kSpareInstructions;
  }

  std::mutex mutex_;
  std::unordered_multimap<size_t, std::shared_ptr<const RunnableLoop>> loops_;
  size_t instructions_ = 0;
  size_t next_sweep_ = kSpareInstructions;
};

bool is_strided_copy(const Loop& loop) {
  const auto is_strided = [](const Port& port) { return port.column_step == Step::strided && !port.field.exists(); };
  return loop.body.size() == 2 && loop.body[0].opcode == Opcode::load && loop.body[1].opcode == Opcode::store &&
         loop.ports[0].dtype == kFloat32 && loop.ports[1].dtype == kFloat32 &&
         std::ranges::any_of(loop.ports, is_strided);
}

// A generated loop copies strided elements one at a time. If the copy is a transpose, a blocked kernel is faster.
// Returns whether it ran that kernel.
bool transpose(Isa isa, const Loop& copy, const PortArgument* arguments, int64_t rows, int64_t columns) {
  constexpr int64_t kSize = sizeof(float);
  const auto view = [&](const Instruction& access) {
    const PortArgument& port = arguments[access.port];
    return kernels::MatrixView<float>{reinterpret_cast<float*>(port.start), port.row_stride / kSize,
                                      port.column_stride / kSize};
  };
  const kernels::MatrixView<float> source = view(copy.body[0]);
  const kernels::MatrixView<float> target = view(copy.body[1]);
  const bool is_transpose =
      (source.row_stride == 1 && target.column_stride == 1) || (source.column_stride == 1 && target.row_stride == 1);
  if (!is_transpose || std::min(rows, columns) < tuning::kShortestTransposed) return false;
  kernels::copy_matrix(isa, source, target, rows, columns);
  return true;
}

}  // namespace

RunnableLoop::RunnableLoop(Loop loop, Isa isa) : loop_(std::move(loop)), isa_(isa) {
  if (isa != Isa::portable) compiled_ = x86::compile_loop(loop_, isa);
  is_strided_copy_ = isa != Isa::portable && is_strided_copy(loop_);
}

void RunnableLoop::operator()(const PortArgument* arguments, int64_t rows, int64_t columns) const {
  if (is_strided_copy_ && transpose(isa_, loop_, arguments, rows, columns)) return;
  if (compiled_.function != nullptr) {
    compiled_.function(arguments, rows, columns);
  } else {
    interpret(loop_, arguments, rows, columns);
  }
}

std::shared_ptr<const RunnableLoop> find_or_compile(Loop loop, Isa isa) {
  // Never destroyed, since static tensors may be evaluated during exit.
  static auto* const cache = new LoopCache();
  return cache->find_or_compile(std::move(loop), isa);
}

const kernels::Multiplier& multiplier_for(ScalarType dtype, Isa isa) {
  const bool is_emitted = isa != Isa::portable && isFloatingType(dtype);
  return is_emitted ? x86::multiplier(dtype, isa) : kernels::portable_multiplier(dtype, isa);
}

}  // namespace weft::jit
