#include "inspect/dump/build_report.hpp"

#include <algorithm>
#include <boost/container_hash/hash.hpp>
#include <unordered_set>

#include "inspect/dump/describe.hpp"
#include "inspect/dump/describe_plan.hpp"
#include "inspect/dump/source_lines.hpp"

namespace weft::inspection {
namespace {

using trace::NodeId;

// The recorder cannot tell an optimizer from other code. So a node is labelled `update` if it feeds only in-place
// updates, and no gradient is computed from it.
void mark_updates(std::vector<Node>& nodes, const trace::Graph& graph) {
  std::vector<bool> serves_update(nodes.size());
  std::vector<bool> serves_more(nodes.size());
  for (const trace::Output& output : graph.outputs)
    (output.role == trace::OutputRole::update ? serves_update : serves_more)[output.node] = true;
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    Node& node = nodes[id];
    if (node.kind == Kind::input) node.phase = Phase::forward;
    if (node.phase == Phase::backward) serves_more[id] = true;
    if (serves_update[id] && !serves_more[id] && node.kind != Kind::input) node.phase = Phase::update;
    for (const NodeId operand : graph[id].operands) {
      serves_update[operand] = serves_update[operand] || serves_update[id];
      serves_more[operand] = serves_more[operand] || serves_more[id];
    }
  }
}

// Value numbering: maps each node to the first that applies the same op to the same values. Common-subexpression
// elimination keeps only that first node.
std::vector<NodeId> first_twins(const trace::Graph& graph) {
  std::vector<trace::GraphNode> nodes = graph.nodes;
  const auto hash = [&](NodeId id) {
    size_t seed = boost::hash_range(nodes[id].operands.begin(), nodes[id].operands.end());
    boost::hash_combine(seed, nodes[id].op.payload);
    boost::hash_combine(seed, hash_value(nodes[id].amount));
    return seed;
  };
  const auto are_equal = [&](NodeId left, NodeId right) { return nodes[left] == nodes[right]; };
  std::unordered_set<NodeId, decltype(hash), decltype(are_equal)> seen(nodes.size(), hash, are_equal);
  std::vector<NodeId> twins;
  for (NodeId id = 0; id < graph.size(); ++id) {
    for (NodeId& operand : nodes[id].operands) operand = twins[operand];
    nodes[id].start_argument = -1;
    twins.push_back(*seen.insert(id).first);
  }
  return twins;
}

bool takes_work(const Node& node) {
  return node.kind == Kind::pointwise || node.kind == Kind::reduction || node.kind == Kind::matmul ||
         node.kind == Kind::indexing;
}

// A recorded op may have no simplified node. Give it the launches of its common subexpression, or else of its first
// user, into which it was merged.
void assign_merged_work(std::vector<Node>& nodes, const trace::Graph& graph) {
  const std::vector<NodeId> twins = first_twins(graph);
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (nodes[id].launches.empty() && takes_work(nodes[id])) nodes[id].launches = nodes[twins[id]].launches;
  }
  std::vector<int32_t> first_use(nodes.size(), INT32_MAX);
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    Node& node = nodes[id];
    if (node.launches.empty() && takes_work(node) && first_use[id] != INT32_MAX) node.launches = {first_use[id]};
    const int32_t launch = node.launches.empty() ? first_use[id] : node.launches.front();
    for (const NodeId operand : graph[id].operands) first_use[operand] = std::min(first_use[operand], launch);
  }
}

// Copies provenance and names from recorded nodes to the simplified nodes made from them, and launches back.
void link_traces(Report& report, const trace::Graph& simplified) {
  std::vector<int32_t> last_made(report.recorded.nodes.size(), kNone);
  for (NodeId id = 0; id < simplified.size(); ++id) {
    Node& made = report.simplified.nodes[id];
    Node& origin = report.recorded.nodes[simplified[id].origin];
    made.phase = origin.phase;
    made.called = origin.called;
    made.module = origin.module;
    made.source = origin.source;
    origin.launches.insert(origin.launches.end(), made.launches.begin(), made.launches.end());
    last_made[simplified[id].origin] = id;
  }
  for (size_t id = 0; id < last_made.size(); ++id) {
    Node& origin = report.recorded.nodes[id];
    if (last_made[id] != kNone) report.simplified.nodes[last_made[id]].name = origin.name;
    std::ranges::sort(origin.launches);
    origin.launches.erase(std::ranges::unique(origin.launches).begin(), origin.launches.end());
  }
}

}  // namespace

Report report_of(const trace::Graph& graph, std::span<const uint64_t> scalars, std::span<const trace::NodeNote> notes) {
  Report report{.recorded = describe(graph, scalars)};
  std::vector<trace::CallSite> sites;
  for (const trace::NodeNote& note : notes) sites.push_back(note.provenance.site);
  const std::optional<std::vector<std::string>> lines = source_lines(sites);
  if (!lines) report.notes.emplace_back("Source lines need `addr2line`, from binutils, which could not be run.");

  for (size_t id = 0; id < notes.size(); ++id) {
    Node& node = report.recorded.nodes[id];
    node.name = trace::text_of(notes[id].label);
    node.called = trace::op_of(sites[id]);
    node.module = trace::module_of(sites[id]);
    if (lines) node.source = (*lines)[id];
    if (notes[id].provenance.is_backward) node.phase = Phase::backward;
  }
  mark_updates(report.recorded.nodes, graph);
  return report;
}

void add_plan(Report& report, const trace::Graph& graph, const jit::CompiledTrace& compiled,
              const jit::Intermediates& intermediates) {
  report.simplified = describe(intermediates.simplified);
  describe_plan(compiled, intermediates, report);
  link_traces(report, intermediates.simplified);
  assign_merged_work(report.recorded.nodes, graph);
}

void add_times(Report& report, const jit::PlanMeter& meter) {
  for (int32_t id = 0; id < std::ssize(report.launches); ++id) {
    const jit::PlanMeter::MeanTime time = meter.mean_time(id);
    report.launches[id].runs = time.runs;
    report.launches[id].seconds = time.seconds;
  }
}

}  // namespace weft::inspection
