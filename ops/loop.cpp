#include "ops/loop.hpp"

#include <vector>

#include "jit/for_loop.hpp"
#include "trace/flatten.hpp"
#include "trace/symbol.hpp"

namespace weft::ops {
namespace {

using Body = std::function<LoopResults(const Iteration&)>;

std::vector<trace::Value> values_of(std::initializer_list<const Variables*> lists) {
  std::vector<trace::Value> values;
  for (const Variables* const list : lists) {
    for (const Variable& each : *list) values.push_back(each.value);
  }
  return values;
}

LoopResults unrolled(const Loop& loop, const Body& body) {
  const int64_t rows = loop.rows.constant();
  const int64_t trips = (rows + loop.step - 1) / loop.step;
  LoopResults last{.carried = loop.carried, .stacked = loop.invariants};
  std::vector<std::vector<Variable>> blocks;
  for (int64_t done = 0; done < trips; ++done) {
    const int64_t index = loop.is_reversed ? trips - 1 - done : done;
    const trace::Range range{
        .dim = 0, .start = index * loop.step, .length = std::min(loop.step, rows - (index * loop.step))};
    Iteration iteration{.start = range.start,
                        .length = range.length,
                        .carried = last.carried,
                        .blocks = {},
                        .invariants = loop.invariants};
    for (const Variable& sequence : loop.sequences) iteration.blocks.push_back(piece(sequence, range));
    if (loop.is_serial && !ad::requires_grad(loop.invariants)) {
      const std::vector<trace::Value> earlier = values_of({&last.carried, &last.stacked});
      for (Variable& each : iteration.invariants) {
        if (each.rank() > 0) each.value = trace::barrier(each.value, earlier);
      }
    }
    last = body(iteration);
    blocks.resize(last.stacked.size(), std::vector<Variable>(trips));
    for (size_t i = 0; i < blocks.size(); ++i) blocks[i][index] = last.stacked[i];
  }
  for (size_t i = 0; i < blocks.size(); ++i) last.stacked[i] = cat(blocks[i], 0);
  return last;
}

Variable placeholder_for(const Variable& model, const Shape& shape) {
  return Variable(trace::placeholder({.dtype = model.dtype(), .shape = shape}));
}

Size row_elements(const Variable& value) { return trace::numel(ShapeRef(value.shape()).slice(1)); }

LoopResults compiled(const Call& call, const Loop& loop, const Body& body) {
  jit::ForLoop kernel{.rows = loop.rows, .step = loop.step, .is_reversed = loop.is_reversed};
  std::vector<trace::GraphSymbol> symbols(call.context.symbols.begin(), call.context.symbols.end());
  const Size index = trace::graph_symbol(std::ssize(symbols), kernel.trips() - 1, size_hint(kernel.trips()) / 2);
  symbols.push_back({.size = index});
  for (size_t i = 0; i < symbols.size(); ++i)
    symbols[i] = {.size = symbols[i].size, .element = static_cast<int64_t>(i)};

  const Size start = index * loop.step;
  const Size length = loop.step == 1 ? Size(1) : min(loop.step, loop.rows - start);
  Iteration iteration{.start = start, .length = length, .carried = {}, .blocks = {}, .invariants = {}};
  for (const Variable& each : loop.carried) {
    iteration.carried.push_back(placeholder_for(each, each.shape()));
    kernel.carried_elements.push_back(trace::numel(each.shape()));
  }
  for (const Variable& each : loop.sequences) {
    iteration.blocks.push_back(placeholder_for(each, trace::with_extent(each.shape(), 0, length)));
    kernel.sequence_row_elements.push_back(row_elements(each));
  }
  for (const Variable& each : loop.invariants) {
    iteration.invariants.push_back(placeholder_for(each, each.shape()));
    kernel.invariant_elements.push_back(trace::numel(each.shape()));
  }
  LoopResults results = body(iteration);
  for (const Variable& each : results.stacked) kernel.stacked_row_elements.push_back(row_elements(each));
  const std::vector<trace::Value> outputs = values_of({&results.carried, &results.stacked});
  kernel.dtype = outputs.front().dtype();
  kernel.body = trace::flatten(values_of({&iteration.carried, &iteration.blocks, &iteration.invariants}), outputs);
  kernel.body.symbols = std::move(symbols);

  // The loop kernel has a single flat result, which holds all of these one after another.
  std::vector<Shape> shapes;
  for (const Variable& each : results.carried) shapes.push_back(each.shape());
  for (const Variable& each : results.stacked) shapes.push_back(trace::with_extent(each.shape(), 0, loop.rows));
  Size total = 0;
  for (const Shape& shape : shapes) total += trace::numel(shape);
  const std::vector<trace::Value> operands = values_of({&loop.carried, &loop.sequences, &loop.invariants});
  const trace::ValueType type{.dtype = kernel.dtype, .shape = {total}};
  const Variable all(trace::call_node(trace::Primitive::library, compile_for_loop(std::move(kernel), call.context),
                                      {operands.begin(), operands.end()}, type));

  Size offset = 0;
  for (size_t i = 0; i < shapes.size(); ++i) {
    const size_t carried = results.carried.size();
    const Size elements = trace::numel(shapes[i]);
    (i < carried ? results.carried[i] : results.stacked[i - carried]) =
        reshape(piece(all, {.dim = 0, .start = offset, .length = elements}), shapes[i]);
    offset += elements;
  }
  return results;
}

}  // namespace

LoopResults run_loop(const Call& call, const Loop& loop, const Body& body) {
  const jit::Target& target = call.target();
  const auto has_no_elements = [](const Variable& operand) { return trace::numel(operand.shape()) == 0; };
  const bool unrolls = loop.rows.is_constant() &&
                       (call.context.compile_loop == nullptr || target.is_cuda() || !target.uses(jit::Pass::kernels) ||
                        loop.rows.constant() <= target.most_unrolled_iterations * loop.step ||
                        std::ranges::any_of(call.operands, has_no_elements));
  return unrolls ? unrolled(loop, body) : compiled(call, loop, body);
}

}  // namespace weft::ops
