#include "jit/backend.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <tuple>
#include <unordered_map>

#include "jit/counters.hpp"
#include "jit/ir/interpreter.hpp"
#include "jit/ir/packed_elements.hpp"
#include "jit/tuning/codegen.hpp"
#include "jit/x86/matmul_compiler.hpp"
#include "kernels/matmul_narrow.hpp"
#include "kernels/matmul_vector.hpp"
#include "trace/immortal.hpp"
#include "trace/small_vector.hpp"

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
         elementSize(loop.ports[0].dtype) >= 4 && std::ranges::any_of(loop.ports, is_strided);
}

// A generated loop copies strided elements one at a time. If the copy is a transpose, a blocked kernel is faster.
// Returns whether it ran that kernel. It only moves bits, so T stands for any dtype of its size.
template <class T>
bool transpose(Isa isa, const Loop& copy, const PortArgument* arguments, int64_t rows, int64_t columns) {
  constexpr int64_t kSize = sizeof(T);
  const auto view = [&](const Instruction& access) {
    const PortArgument& port = arguments[access.port];
    return kernels::MatrixView<T>{reinterpret_cast<T*>(port.start), port.row_stride / kSize,
                                  port.column_stride / kSize};
  };
  const kernels::MatrixView<T> source = view(copy.body[0]);
  const kernels::MatrixView<T> target = view(copy.body[1]);
  const bool is_transpose =
      (source.row_stride == 1 && target.column_stride == 1) || (source.column_stride == 1 && target.row_stride == 1);
  if (!is_transpose || std::min(rows, columns) < tuning::kShortestTransposed) return false;
  kernels::copy_matrix(isa, source, target, rows, columns);
  return true;
}

}  // namespace

RunnableLoop::RunnableLoop(Loop loop, Isa isa) : loop_(std::move(loop)), isa_(isa) {
  if (isa != Isa::portable) compiled_ = x86::compile_loop(loop_, isa);
  if (isa != Isa::portable && is_strided_copy(loop_))
    transpose_ = elementSize(loop_.ports[0].dtype) == 4 ? transpose<float> : transpose<double>;
  if (isa != Isa::portable && can_pack_elements(loop_)) packed_ = x86::compile_loop(loop_, isa, x86::Elements::packed);
}

// Runs the columns that fill whole lanes, and moves the ports past them. Returns their count.
int64_t RunnableLoop::run_packed(std::span<PortArgument> arguments, int64_t rows, int64_t columns) const {
  const int64_t per_lane = elements_per_lane(loop_);
  const int64_t lanes = columns / per_lane;
  packed_.function(arguments.data(), rows, lanes);
  for (PortArgument& argument : arguments) argument.start += lanes * per_lane * argument.column_stride;
  return lanes * per_lane;
}

void RunnableLoop::operator()(const PortArgument* arguments, int64_t rows, int64_t columns) const {
  if (transpose_ != nullptr && transpose_(isa_, loop_, arguments, rows, columns)) return;
  if (packed_.function != nullptr && columns >= tuning::kShortestPackedRow) {
    trace::SmallVector<PortArgument, 8> rest(arguments, arguments + loop_.ports.size());
    const int64_t left = columns - run_packed(rest, rows, columns);
    if (left > 0) compiled_.function(rest.data(), rows, left);
  } else if (compiled_.function != nullptr) {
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

const kernels::Multiplier& multiplier_for(ScalarType a, ScalarType b, ScalarType result, const Options& options) {
  const kernels::Multiplier& wide = multiplier_for(result, options.isa);
  if (a == result && b == result) return wide;
  const kernels::Multiplier* pairs = nullptr;
  if (options.has_bfloat16_dot) {
    const bool is_native = options.isa == Isa::avx512 && kernels::host_has_bfloat16_dot();
    pairs =
        is_native ? &x86::multiplier(kBFloat16, options.isa) : &kernels::portable_multiplier(kBFloat16, options.isa);
  }
  struct Made {
    std::mutex mutex;
    std::map<std::tuple<ScalarType, ScalarType, Isa, bool>, std::unique_ptr<kernels::Multiplier>> multipliers;
  };
  Made& made = trace::immortal<Made>();
  const std::scoped_lock lock(made.mutex);
  std::unique_ptr<kernels::Multiplier>& own = made.multipliers[{a, b, options.isa, pairs != nullptr}];
  if (!own) own = kernels::make_narrow_multiplier({.a = a, .b = b, .isa = options.isa, .wide = &wide, .pairs = pairs});
  return *own;
}

}  // namespace weft::jit
