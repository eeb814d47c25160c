#include "jit/for_loop.hpp"

#include <algorithm>
#include <numeric>

#include "jit/compiler.hpp"
#include "kernels/memory.hpp"
#include "trace/symbol.hpp"

namespace weft::jit {
namespace {

class ForLoopKernel final : public LibraryKernel {
 public:
  ForLoopKernel(ForLoop loop, const ExpansionContext& context) : loop_(std::move(loop)), trips_(loop_.trips()) {
    trace::Graph body = std::move(loop_.body);
    symbol_count_ = body.symbols.size();
    std::vector<bool> is_mentioned(symbol_count_);
    const auto note = [&](const trace::Symbol& leaf) { is_mentioned[leaf.id] = true; };
    for (const trace::GraphNode& node : body.nodes) {
      for (const Size& extent : node.shape) trace::for_each_leaf(extent, note);
      trace::for_each_leaf(node.amount, note);
    }
    uses_index_ = is_mentioned.back();
    for (size_t i = 0; i + 1 < symbol_count_; ++i) {
      if (!is_mentioned[i]) continue;
      outer_symbols_.push_back(static_cast<int64_t>(i));
      sizes_.push_back(body.symbols[i].size);
    }
    sizes_.push_back(loop_.rows);

    // If a size depends on the index, iterations may read different parts of an invariant, so none can be hoisted.
    body.is_invariant.resize(loop_.carried_elements.size() + loop_.sequence_row_elements.size());
    body.is_invariant.resize(body.input_is_donated.size(), !uses_index_);
    input_count_ = body.input_is_donated.size();
    const std::vector<bool> no_scalars;
    Intermediates intermediates;
    body_ = compile_with(body, {.scalars = {}, .varies = no_scalars}, context.target.options, context.compile_loop,
                         &intermediates);
    schedule_ = std::move(intermediates.schedule);
    for (int32_t launch = 0; launch < body_.meter->launch_count(); ++launch)
      flops_ += body_.meter->estimated_work(launch).flops;
  }

  std::string name() const override { return "for_loop"; }
  std::string listing() const override { return to_text(*schedule_); }
  FusionBlocker blocker() const override { return FusionBlocker::is_for_loop; }
  bool runs_alone() const override { return true; }
  Shape sizes() const override { return sizes_; }
  int64_t flops_per_point() const override { return flops_; }

  void tile(Kernel& kernel) const override {
    kernel.extents = {1, trips_};
    auto operand = kernel.operands.begin();
    Size results = 0;
    for (const Size& elements : loop_.carried_elements) {
      touch_whole(*operand++, 2, elements);
      results += elements;
    }
    for (const Size& elements : loop_.sequence_row_elements) touch_whole(*operand++, 2, elements * loop_.rows);
    for (const Size& elements : loop_.invariant_elements) touch_whole(*operand++, 2, elements);
    for (const Size& elements : loop_.stacked_row_elements) results += elements * loop_.rows;
    touch_whole(*operand, 2, results);
  }

  void run(const KernelBlock& block) const override {
    const int64_t trips = block.extents[1];
    const int64_t rows = value_at(loop_.rows, block.symbols);
    const auto bytes_of = [&](const Shape& counts) {
      Ints bytes = trace::values_at(counts, block.symbols);
      for (int64_t& each : bytes) each *= elementSize(loop_.dtype);
      return bytes;
    };
    const Ints carried = bytes_of(loop_.carried_elements);
    const Ints sequence_rows = bytes_of(loop_.sequence_row_elements);
    const Ints stacked_rows = bytes_of(loop_.stacked_row_elements);
    const int64_t carried_bytes = std::reduce(carried.begin(), carried.end());
    std::byte* const result = block.arrays.back().data;
    const Data spare = kernels::allocate(carried_bytes);

    std::vector<uint64_t> symbols(symbol_count_);
    for (const int64_t id : outer_symbols_) symbols[id] = block.symbols[id];
    const Phase& phase = body_.plan.phases.front();
    PlanRun body(body_.plan, symbols);
    // Memory use may grow with the index, so allocate for the highest index first, rather than regrow the arena.
    symbols.back() = trips - 1;
    body.prepare(phase);
    for (size_t input = 0; input < input_count_; ++input) body.bind(kFixedBases + input, block.arrays[input].data);

    for (int64_t done = 0; done < trips; ++done) {
      const int64_t index = loop_.is_reversed ? trips - 1 - done : done;
      const int64_t first_row = index * loop_.step;
      symbols.back() = index;
      if (uses_index_) body.prepare(phase);
      for (size_t i = 0, input = carried.size(); i < sequence_rows.size(); ++i, ++input)
        body.bind(kFixedBases + input, block.arrays[input].data + (first_row * sequence_rows[i]));

      // The carried values are double-buffered, in the order that makes the last iteration write to the result.
      std::byte* const next = (trips - done) % 2 == 1 ? result : spare.get();
      size_t output = kFixedBases + input_count_;
      for (int64_t offset = 0; const int64_t bytes : carried)
        body.bind(output++, next + std::exchange(offset, offset + bytes));
      for (std::byte* stacked = result + carried_bytes; const int64_t row_bytes : stacked_rows) {
        body.bind(output++, stacked + (first_row * row_bytes));
        stacked += rows * row_bytes;
      }
      body.launch(phase, done == 0 ? 0 : body_.plan.invariant_launches);
      size_t input = kFixedBases;
      for (int64_t offset = 0; const int64_t bytes : carried)
        body.bind(input++, next + std::exchange(offset, offset + bytes));
    }
  }

 private:
  ForLoop loop_;
  Size trips_;
  CompiledTrace body_;
  std::shared_ptr<const Schedule> schedule_;
  size_t input_count_ = 0;
  size_t symbol_count_ = 0;
  Ints outer_symbols_;  // The symbols of the enclosing graph that the body uses.
  Shape sizes_;
  bool uses_index_ = false;
  int64_t flops_ = 0;
};

}  // namespace

std::shared_ptr<LibraryKernel> compile_for_loop(ForLoop loop, const ExpansionContext& context) {
  return std::make_shared<ForLoopKernel>(std::move(loop), context);
}

}  // namespace weft::jit
