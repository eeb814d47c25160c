#include "inspect/profile/miss.hpp"

#include <algorithm>
#include <boost/algorithm/string/erase.hpp>
#include <boost/algorithm/string/join.hpp>
#include <cstdlib>
#include <map>

#include "trace/graph_text.hpp"
#include "weft/error.hpp"

namespace weft::inspection {
namespace {

using trace::Graph;
using trace::GraphNode;
using trace::NodeId;
using trace::Primitive;

constexpr size_t kMostListed = 3;

// A key does not hold the starts that are arguments, so here they are all 0.
Graph graph_of(const trace::Key& key) { return key.decode(std::vector<uint64_t>(key.size())); }

std::string listed(std::vector<std::string> items, const char* separator) {
  const size_t count = items.size();
  if (count > kMostListed + 1) {
    items.resize(kMostListed);
    items.push_back(str("and ", count - kMostListed, " more"));
  }
  return boost::join(items, separator);
}

std::string type_of(const GraphNode& node) { return str(dtype_name(node.op.dtype), trace::ShapeRef(node.shape)); }

std::string name_of(const Graph& graph, NodeId id) { return str('%', id, " (", op_name(graph[id]), ')'); }

std::string formula_of(const GraphNode& node) {
  std::vector<std::string> operands;
  for (const NodeId operand : node.operands) operands.push_back(str('%', operand));
  std::string text = op_name(node);
  if (!operands.empty()) text += '(' + listed(operands, ", ") + ')';
  if (const std::string attributes = attributes_text(node); !attributes.empty()) text += ' ' + attributes;
  if (node.start_argument >= 0) boost::erase_first(text, " start=0");
  return text;
}

// ---- Graphs whose ops differ ----

// Whether they differ in no more than their dtypes and sizes.
bool is_same_op(const GraphNode& a, const GraphNode& b) {
  trace::Op op = a.op;
  op.dtype = b.op.dtype;
  return op == b.op && a.operands == b.operands;
}

// How many more nodes of each op `now` has, the largest change first.
std::vector<std::pair<std::string, int64_t>> op_changes(const Graph& now, const Graph& before) {
  std::map<std::string, int64_t> gains;
  for (const GraphNode& node : now.nodes) ++gains[op_name(node)];
  for (const GraphNode& node : before.nodes) --gains[op_name(node)];
  std::erase_if(gains, [](const auto& gain) { return gain.second == 0; });
  std::vector<std::pair<std::string, int64_t>> changes(gains.begin(), gains.end());
  std::ranges::stable_sort(changes, {}, [](const auto& change) { return -std::abs(change.second); });
  return changes;
}

// Nothing if the two have little in common.
std::optional<std::string> other_ops(const Graph& now, const Graph& before, NodeId first) {
  std::vector<std::string> counts;
  int64_t changed = 0;
  for (const auto& [op, gain] : op_changes(now, before)) {
    counts.push_back(str(std::abs(gain), gain > 0 ? " more " : " fewer ", op));
    changed += std::abs(gain);
  }
  if (2 * changed > now.size() + before.size()) return std::nullopt;
  std::vector<std::string> parts;
  if (first < std::min(now.size(), before.size()))
    parts.push_back(str('%', first, " is ", formula_of(now[first]), ", not ", formula_of(before[first])));
  if (!counts.empty()) parts.push_back("it has " + listed(counts, ", "));
  return boost::join(parts, "; ");
}

// ---- Graphs of the same ops ----

void add_type_changes(const Graph& now, const Graph& before, std::vector<std::string>& changes) {
  std::vector<NodeId> changed;
  for (NodeId id = 0; id < now.size(); ++id) {
    if (now[id] != before[id]) changed.push_back(id);
  }
  if (changed.empty()) return;
  // Prefer to report an input, since the other nodes' changes usually follow from it.
  const auto input = std::ranges::find(changed, Primitive::input, [&](NodeId id) { return now[id].op.primitive; });
  const NodeId id = input != changed.end() ? *input : changed.front();
  const auto describe = type_of(now[id]) != type_of(before[id]) ? type_of : formula_of;
  changes.push_back(str(name_of(now, id), " is ", describe(now[id]), ", not ", describe(before[id])));
  if (changed.size() > 1)
    changes.back() +=
        str(", and ", changed.size() - 1, changed.size() == 2 ? " other node differs" : " other nodes differ");
}

void add_symbol_changes(const Graph& now, const Graph& before, std::vector<std::string>& changes) {
  const auto describe = [](const trace::GraphSymbol& symbol) {
    const std::string bound = bound_text(symbol);
    return source_text(symbol) + (bound.empty() ? "" : " (at most " + bound + ")");
  };
  for (size_t i = 0; i < std::min(now.symbols.size(), before.symbols.size()); ++i) {
    const std::string is = describe(now.symbols[i]);
    const std::string was = describe(before.symbols[i]);
    if (is != was) changes.push_back(str("the size ", now.symbols[i].size, " is ", is, ", not ", was));
  }
}

void add_output_changes(const Graph& now, const Graph& before, std::vector<std::string>& changes) {
  std::map<NodeId, std::array<std::optional<trace::OutputRole>, 2>> roles;
  for (const trace::Output& output : now.outputs) roles[output.node][0] = output.role;
  for (const trace::Output& output : before.outputs) roles[output.node][1] = output.role;
  for (const auto& [id, role] : roles) {
    const auto& [is, was] = role;
    if (is == was) continue;
    const char* change =
        is == trace::OutputRole::update ? " is now written in place" : " is no longer written in place";
    if (!is || !was) change = is ? " is now kept" : " is no longer kept";
    changes.push_back(name_of(now, id) + change);
  }
}

void add_donation_changes(const Graph& now, const Graph& before, std::vector<std::string>& changes) {
  for (NodeId id = 0; id < now.size(); ++id) {
    const trace::Op& op = now[id].op;
    if (op.primitive != Primitive::input ||
        now.input_is_donated[op.position()] == before.input_is_donated[op.position()])
      continue;
    changes.push_back(name_of(now, id) + (now.input_is_donated[op.position()] ? " is no longer needed afterwards"
                                                                              : " is now needed afterwards"));
  }
}

void add_option_changes(const jit::Options& now, const jit::Options& before, std::vector<std::string>& changes) {
  if (now.device != before.device) {
    changes.push_back(str("the device is ", trace::to_device(now.device), ", not ", trace::to_device(before.device)));
    return;
  }
  if (now.isa != before.isa)
    changes.push_back(str("the instruction set is ", isa_name(now.isa), ", not ", isa_name(before.isa)));
  if (now.threads != before.threads)
    changes.push_back(str("the thread count is ", now.threads, ", not ", before.threads));
  for (size_t i = 0; i < jit::kPassNames.size(); ++i) {
    const auto pass = static_cast<jit::Pass>(i);
    if (now.uses(pass) != before.uses(pass))
      changes.push_back(str("the pass ", jit::kPassNames[i], now.uses(pass) ? " is on" : " is off"));
  }
}

}  // namespace

MissExplainer::MissExplainer(const trace::Key& key, const jit::Options& options)
    : key_(key), options_(options), histogram_(histogram_of(key)) {}

MissExplainer::Histogram MissExplainer::histogram_of(const trace::Key& key) {
  Histogram histogram{};
  for (const uint64_t word : key.form()) ++histogram[(word * 0x9e3779b97f4a7c15U) >> 56];
  return histogram;
}

MissExplainer::Distance MissExplainer::distance_to(const trace::Key& key, const jit::Options& options) const {
  int64_t in_form = 0;
  int64_t in_numbers = 0;
  if (key.has_form_of(key_)) {
    for (size_t i = 0; i < key.numbers().size(); ++i) in_numbers += key.numbers()[i] != key_.numbers()[i] ? 1 : 0;
  } else {
    const Histogram other = histogram_of(key);
    in_form = 1;
    for (size_t i = 0; i < other.size(); ++i) in_form += std::abs(other[i] - histogram_[i]);
  }
  return {in_form, options != options_, in_numbers};
}

void MissExplainer::consider(const trace::Key& key, const jit::Options& options, int64_t plan) {
  const Distance distance = distance_to(key, options);
  if (!nearest_ || distance < nearest_->distance)
    nearest_ = {.key = key, .options = options, .plan = plan, .distance = distance};
}

std::string MissExplainer::text() const {
  if (!nearest_) return "The cache was empty.";
  const Graph now = graph_of(key_);
  const Graph before = graph_of(nearest_->key);
  const std::string opening = str("Unlike plan ", nearest_->plan, ": ");

  const auto [first, other] = std::ranges::mismatch(now.nodes, before.nodes, is_same_op);
  if (first != now.nodes.end() || other != before.nodes.end()) {
    const std::optional<std::string> ops = other_ops(now, before, static_cast<NodeId>(first - now.nodes.begin()));
    return ops ? opening + *ops + '.' : "No cached plan is like it.";
  }
  std::vector<std::string> changes;
  add_type_changes(now, before, changes);
  add_symbol_changes(now, before, changes);
  add_output_changes(now, before, changes);
  add_donation_changes(now, before, changes);
  add_option_changes(options_, nearest_->options, changes);
  if (changes.empty()) return str("Another thread was building the same plan, number ", nearest_->plan, '.');
  return opening + listed(changes, "; ") + '.';
}

std::string explain_failed_guards(const Graph& graph, std::span<const uint64_t> scalars,
                                  const jit::CompiledTrace& plan) {
  std::map<int64_t, NodeId> first_users;  // By scalar.
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].start_argument >= 0) first_users.emplace(graph[id].start_argument, id);
    for (const NodeId operand : graph[id].operands) {
      if (graph[operand].op.primitive == Primitive::scalar) first_users.emplace(graph[operand].op.position(), id);
    }
  }
  std::vector<std::string> changes;
  for (const jit::Guard& guard : plan.guards) {
    if (guard.holds(scalars)) continue;
    const auto user = first_users.find(guard.scalar);
    changes.push_back(str(user != first_users.end() ? name_of(graph, user->second) : "a slice", " starts at ",
                          static_cast<int64_t>(scalars[guard.scalar]), ", not ", static_cast<int64_t>(guard.bits)));
  }
  if (changes.empty()) return str("Plan ", plan.number, " needs more memory than the budget now leaves.");
  return str("Unlike plan ", plan.number, ": ", listed(changes, "; "), '.');
}

}  // namespace weft::inspection
