#include "jit/verify.hpp"
#include "kernels/matmul_narrow.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "trace/graph_text.hpp"
#include "trace/shape_rules.hpp"
#include "weft/error.hpp"

namespace weft::jit {
namespace {

using trace::is_any_of;

bool is_allowed_at(Level level, const trace::Op& op) {
  using enum Primitive;
  if (level == Level::recorded) return !is_any_of(op.primitive, library, subgraph);
  if (is_any_of(op.primitive, call, subgraph, external, result)) return false;
  return level == Level::expanded || (!is_any_of(op.primitive, regions, overwrite) && !isComplexType(op.dtype));
}

// One character for each operand: '=' for the node's own dtype, 'i' for int64, 'b' for bool, and '?' for any. Returns
// nothing for a variadic primitive.
std::optional<std::string> signature_of(const trace::Op& op) {
  using enum Primitive;
  switch (op.primitive) {
    case input:
    case scalar:
    case constant:
    case size:
    case iota: return "";
    case pointwise:
      if (op.scalar_op == ScalarOp::select) return "b==";
      return std::string(
          info(op.scalar_op).arity,
          is_comparison(op.scalar_op) || is_any_of(op.scalar_op, ScalarOp::cast, ScalarOp::bitcast) ? '?' : '=');
    case reshape:
    case argsort:
    case result: return "?";
    case permute:
    case expand:
    case piece:
    case unfold:
    case reduce:
    case scan:
    case cumsum: return "=";
    case slice:
    case gather:
    case scatter_add:
    case scatter_reduce: return "=i";
    case overwrite: return "==i";
    case matmul:
    case indirect_matmul: return "==";
    case compact:
    case spread: return "=b";
    default: return std::nullopt;
  }
}

// Null if nothing is wrong.
const char* problem_in(const Graph& graph, NodeId id, Level level) {
  const GraphNode& node = graph[id];
  if (!is_allowed_at(level, node.op)) return "should be gone by now";
  if (std::ranges::any_of(node.operands, [&](NodeId operand) { return operand < 0 || operand >= id; }))
    return "comes before one of its operands";
  // On a GPU, a matmul of 16-bit operands may add a bias, and its result has their dtype or float32.
  const bool has_bias =
      level == Level::simplified && node.op.primitive == Primitive::matmul && node.operands.size() == 3;
  const std::string signature = has_bias ? "==="
                                         : signature_of(node.op).value_or(std::string(
                                               node.operands.size(), node.op.primitive == Primitive::cat ? '=' : '?'));
  if (signature.size() != node.operands.size()) return "has the wrong number of operands";
  for (size_t i = 0; i < signature.size(); ++i) {
    const ScalarType fixed = signature[i] == 'i' ? kInt64 : kBool;
    const bool is_widened = is_any_of(node.op.primitive, Primitive::matmul, Primitive::indirect_matmul) &&
                            level == Level::simplified && node.op.dtype == kFloat32 &&
                            kernels::is_narrow_operand(graph[node.operands[i]].op.dtype);
    if (!is_widened && signature[i] != '?' &&
        graph[node.operands[i]].op.dtype != (signature[i] == '=' ? node.op.dtype : fixed))
      return "has an operand of the wrong dtype";
  }
  return nullptr;
}

}  // namespace

void verify(const Graph& graph, Level level, std::string_view pass) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    const char* const problem = problem_in(graph, id, level);
    WEFT_CHECK(problem == nullptr, "compile: after ", pass, ", %", id, " (", op_name(graph[id]), ") ", problem);
  }
  for (const trace::Output& output : graph.outputs)
    WEFT_CHECK(output.node >= 0 && output.node < graph.size(), "compile: after ", pass, ", an output is not a node");
  for_each_agreement(graph, [&](const trace::Agreement& agreement) {
    WEFT_CHECK(agreement.holds(), "compile: after ", pass, ", a size of ", agreement.given, " should be ",
               agreement.needed, " in\n", to_text(graph));
  });
}

void verify(const Schedule& schedule) {
  // By kernel: its launch, its fusion group within the launch, and its position within the group.
  std::vector<std::optional<std::array<size_t, 3>>> turns(schedule.kernels.size());
  for (size_t launch = 0; launch < schedule.launches.size(); ++launch) {
    for (size_t group = 0; group < schedule.launches[launch].groups.size(); ++group) {
      for (size_t position = 0; const KernelId id : schedule.launches[launch].groups[group].kernels) {
        WEFT_CHECK(!turns[id], "compile: after scheduling, kernel ", id, " runs twice");
        turns[id] = std::array{launch, group, position++};
      }
    }
  }
  for (KernelId id = 0; id < std::ssize(turns); ++id) {
    const auto turn = turns[id];
    const bool is_join = schedule.kernels[id].kind == KernelKind::join;
    WEFT_CHECK(turn || is_join, "compile: after scheduling, kernel ", id, " never runs");
    for (const KernelId reader : schedule.kernels[id].earlier_readers) {
      const auto earlier = turns[reader];
      WEFT_CHECK(!turn || !earlier || (*earlier)[0] < (*turn)[0], "compile: after scheduling, kernel ", id,
                 " may overwrite what kernel ", reader, " has yet to read");
    }
    for (const Operand& operand : schedule.kernels[id].operands) {
      for (const KernelId writer : operand.writers) {
        const auto earlier = turns[writer];
        if (!turn || !earlier) continue;
        const bool is_concurrent = (*earlier)[0] == (*turn)[0] && (*earlier)[1] != (*turn)[1];
        WEFT_CHECK(*earlier < *turn && !is_concurrent, "compile: after scheduling, kernel ", id,
                   " may run before kernel ", writer, ", which it reads");
      }
    }
  }
}

}  // namespace weft::jit
