// The DOT format: the recorded trace, with a cluster for each launch. A large trace has its repeats folded.
#include "inspect/dump/dot.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <sstream>
#include <utility>

#include "inspect/dump/formats.hpp"
#include "inspect/dump/repeats.hpp"
#include "inspect/dump/words.hpp"
#include "weft/error.hpp"

namespace weft::inspection {
namespace {

constexpr size_t kMostUnfoldedOps = 60;
constexpr size_t kLongestName = 48;
constexpr size_t kLongestLine = 56;
constexpr size_t kMostLines = 8;

// As on the page.
std::string_view colour_of(Kind kind) {
  switch (kind) {
    case Kind::input:
    case Kind::number: return "#e7ebf0";
    case Kind::view:
    case Kind::pointwise: return "#ffffff";
    case Kind::split: return "#c9f0dc";
    case Kind::join: return "#fdeaa8";
    case Kind::reduction: return "#e6d9fb";
    case Kind::matmul: return "#c5defc";
    case Kind::indexing: return "#fbd9e6";
    case Kind::external: break;
  }
  return "#ece4d8";
}

// For a quoted label, cut between characters. Graphviz reads HTML's entities even there.
std::string label_text(std::string_view text, size_t longest = kLongestName) {
  size_t end = 0;
  while (end < std::min(longest, text.size())) end += std::max<size_t>(character_length(text.substr(end)), 1);
  std::string escaped;
  for (const char letter : markup(text.substr(0, end))) escaped.append(letter == '\\' ? 2 : 1, letter);
  return end < text.size() ? escaped + "…" : escaped;
}

std::string next_line(std::string_view text, size_t longest = kLongestName) {
  return text.empty() ? "" : "\\n" + label_text(text, longest);
}

std::string wrapped_lines(std::string_view text) {
  std::string lines;
  for (size_t count = 0; !text.empty() && count < kMostLines; ++count) {
    const size_t end = std::min(text.find(' ', kLongestLine), text.size());
    lines += next_line(text.substr(0, end), 2 * kLongestLine);
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return lines;
}

class Drawing {
 public:
  explicit Drawing(const Report& report)
      : report_(report), nodes_(report.recorded.nodes), twin_(nodes_.size()), copies_(nodes_.size(), 1) {
    std::iota(twin_.begin(), twin_.end(), 0);
    for (const Boundary& boundary : report.boundaries) stored_.emplace(boundary.node, boundary.to);
    assign_launches();
    if (count_ops(report.recorded) > kMostUnfoldedOps) fold();
  }

  Dot finish() {
    out_ << R"(digraph weft {
  graph [fontname=Helvetica fontsize=12 bgcolor=white pad=0.15 nodesep=0.3 ranksep=0.3 newrank=true labelloc=b]
  node [fontname=Helvetica fontsize=11 shape=box style="rounded,filled" color="#8793a3" height=0.3]
  edge [fontname=Helvetica fontsize=11 color="#8793a3" fontcolor="#17683f" arrowsize=0.6]
  label=")"
         << caption() << "\"\n";
    std::map<int32_t, std::vector<int32_t>> by_launch;
    size_t drawn = 0;
    for (int32_t id = 0; std::cmp_less(id, nodes_.size()); ++id) {
      if (twin_[id] != id || (nodes_[id].kind == Kind::number && nodes_[id].role == Role::none)) continue;
      by_launch[launch_of_[id]].push_back(id);
      ++drawn;
    }
    for (const auto& [launch, ids] : by_launch) {
      if (launch != kNone) open_cluster(launch);
      for (const int32_t id : ids) print_node(id);
      if (launch != kNone) out_ << "  }\n";
    }
    print_edges();
    out_ << "}\n";
    return {.text = out_.str(), .nodes = drawn};
  }

 private:
  // Chooses the launch that each node is drawn in. A view runs in no launch, so it is drawn in the first launch that
  // reads through it, or else with its source.
  void assign_launches() {
    launch_of_.assign(nodes_.size(), kNone);
    for (size_t id = nodes_.size(); id-- > 0;) {
      const Node& node = nodes_[id];
      if (!node.launches.empty()) launch_of_[id] = node.launches.front();
      if (node.kind == Kind::input) launch_of_[id] = kNone;
      if (launch_of_[id] == kNone) continue;
      for (const Operand& operand : node.operands) {
        int32_t& launch = launch_of_[operand.node];
        launch = launch == kNone ? launch_of_[id] : std::min(launch, launch_of_[id]);
      }
    }
    for (size_t id = 0; id < nodes_.size(); ++id) {
      if (launch_of_[id] != kNone) continue;
      for (const Operand& operand : nodes_[id].operands)
        launch_of_[id] = std::max(launch_of_[id], launch_of_[operand.node]);
    }
  }

  void fold() {
    for (const Repeat& repeat : find_repeats(report_.recorded)) {
      for (const Twins& twins : repeat.parts) {
        copies_[twins.front()] = twins.size();
        for (const int32_t id : twins) {
          twin_[id] = twins.front();
          const std::vector<int32_t>& launches = nodes_[id].launches;
          if (!launches.empty()) launches_shown_[launch_of_[twins.front()]].insert(launches.front());
        }
      }
    }
  }

  std::string caption() const {
    std::string text = summary_of(report_);
    if (!report_.title.empty()) text = str(label_text(report_.title), ": ", text);
    std::string bounds;
    for (const Symbol& symbol : report_.recorded.symbols) {
      if (!symbol.bound.empty()) bounds += str(bounds.empty() ? "" : ", ", symbol.name, " ≤ ", symbol.bound);
    }
    return text + wrapped_lines(bounds);
  }

  void open_cluster(int32_t id) {
    const Launch& launch = report_.launches[id];
    std::set<int32_t>& others = launches_shown_[id];
    others.erase(id);
    out_ << "  subgraph cluster_" << id << " {\n"
         << R"(    graph [style="rounded,filled" color="#4d7fc4" fillcolor="#f4f8fe" fontcolor="#24509a" margin=14]
    label="launch )"
         << id;
    if (!others.empty()) out_ << " (and " << others.size() << " like it)";
    out_ << ": " << counted(launch.kernels.size(), "kernel") << ", reads " << bytes_text(launch.bytes_read)
         << ", writes " << bytes_text(launch.bytes_written) << wrapped_lines(launch.reason) << "\"\n";
  }

  // Numbers are written into the op that takes them: "mul(·, 0.5)".
  std::string heading(const Node& node) const {
    if (node.kind == Kind::input && !node.name.empty()) return node.name;
    if (node.kind == Kind::input || node.kind == Kind::number) return node.op + ' ' + node.attributes;
    if (node.kind == Kind::split || node.kind == Kind::join) return node.op;
    std::string arguments;
    bool has_number = false;
    for (const Operand& operand : node.operands) {
      const Node& source = nodes_[operand.node];
      const bool is_number = source.kind == Kind::number;
      arguments += arguments.empty() ? "(" : ", ";
      const std::string& number = source.value.empty() ? source.op : source.value;
      arguments += is_number ? number : "·";
      has_number |= is_number;
    }
    return has_number ? node.op + arguments + ')' : node.op;
  }

  void print_node(int32_t id) {
    const Node& node = nodes_[id];
    out_ << "    n" << id << " [fillcolor=\"" << colour_of(node.kind) << "\" label=\"" << label_text(heading(node));
    if (copies_[id] > 1) out_ << " ×" << copies_[id];
    if (node.kind != Kind::input) out_ << next_line(node.name);
    out_ << next_line(type_of(node));
    if (node.phase != Phase::forward) out_ << next_line(name_of(node.phase));
    if (node.launches.size() > 1) out_ << next_line("in " + counted(node.launches.size(), "launch"));
    out_ << next_line(node.source) << '"' << (node.role == Role::none ? "" : R"( penwidth=2 color="#1d2733")") << "]\n";
  }

  void print_edges() {
    struct Edge {
      std::string range;
      std::set<std::string> other_ranges;
      bool is_stored = false;
    };
    std::map<std::pair<int32_t, int32_t>, Edge> edges;
    for (size_t id = 0; id < nodes_.size(); ++id) {
      for (const Operand& operand : nodes_[id].operands) {
        if (nodes_[operand.node].kind == Kind::number) continue;
        Edge& edge = edges.try_emplace({twin_[operand.node], twin_[id]}, Edge{operand.range, {}}).first->second;
        if (operand.range != edge.range) edge.other_ranges.insert(operand.range);
        edge.is_stored |= stored_.contains({operand.node, launch_of_[id]});
      }
    }
    for (const auto& [ends, edge] : edges) {
      const auto [from, to] = ends;
      std::string style;
      if (!edge.range.empty()) {
        const std::string more = edge.other_ranges.empty() ? "" : str(" and ", edge.other_ranges.size(), " more");
        style += str(" label=\"  ", label_text(edge.range), more, " \"");
      }
      if (nodes_[to].kind == Kind::split) style += " weight=3";  // Keeps the pieces in one row.
      if (edge.is_stored) style += R"( penwidth=1.6 color="#b4480b")";
      if (from >= to) style += " style=dashed dir=back";  // From one copy of a block to the next.
      out_ << "  n" << std::min(from, to) << " -> n" << std::max(from, to);
      out_ << (style.empty() ? "" : " [" + style.substr(1) + ']') << '\n';
    }
  }

  const Report& report_;
  const std::vector<Node>& nodes_;
  std::vector<int32_t> launch_of_;  // The launch that each node is drawn in.
  std::vector<int32_t> twin_;       // The node that is drawn for it.
  std::vector<size_t> copies_;
  std::map<int32_t, std::set<int32_t>> launches_shown_;  // Those that a cluster stands for, once folded.
  std::set<std::pair<int32_t, int32_t>> stored_;         // Each boundary's node and reader.
  std::ostringstream out_ = plain_stream();
};

}  // namespace

Dot draw(const Report& report) { return Drawing(report).finish(); }

std::string to_dot(const Report& report) { return draw(report).text; }

}  // namespace weft::inspection
