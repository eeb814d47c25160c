#include "weft/graph.hpp"

#include "inspect/dump/build_report.hpp"
#include "inspect/dump/formats.hpp"
#include "jit/plan/executor.hpp"
#include "runtime/evaluation/evaluate.hpp"
#include "runtime/settings/settings.hpp"
#include "runtime/tensor/tensor_impl.hpp"

namespace weft {
namespace {

using inspection::Report;
using runtime::Snapshot;

Snapshot snapshot_of(const std::vector<Tensor>& tensors) {
  std::vector<trace::Value> values;
  for (const Tensor& tensor : tensors) {
    WEFT_CHECK(tensor.defined(), "graph: tensor ", values.size(), " is undefined");
    values.push_back(tensor.impl()->read(false).value);
  }
  return runtime::snapshot(values);
}

// The first run, which finds the caches cold, is not counted.
void time_launches(const jit::CompiledTrace& compiled, const Snapshot& snapshot, Report& report) {
  constexpr int kMostRuns = 20;
  constexpr auto kEnoughTime = std::chrono::milliseconds(200);
  const auto start = jit::Clock::now();
  for (int run = 0; run < 2 || (run <= kMostRuns && jit::Clock::now() - start < kEnoughTime); ++run) {
    std::vector<jit::LaunchRun> launches;
    std::vector<trace::Data> results;
    const jit::LaunchLog log{.meter = *compiled.meter, .runs = launches};
    jit::run(compiled, snapshot.inputs, snapshot.scalars, results, &log);
    if (run > 0) compiled.meter->add_runs(launches);
  }
  add_times(report, *compiled.meter);
}

Graph make_graph(Snapshot snapshot, bool is_timed) {
  // The trace shows what was asked for. The plan may keep more.
  trace::Graph& graph = snapshot.graph;
  std::swap(graph.outputs, snapshot.roots);
  auto report = std::make_shared<Report>(inspection::report_of(graph, snapshot.scalars, snapshot.notes));
  std::swap(graph.outputs, snapshot.roots);
  if (snapshot.why_no_plan != nullptr) {
    report->notes.emplace_back(snapshot.why_no_plan);
    return Graph(std::move(report));
  }

  // A timing run must not overwrite buffers that the program still needs.
  if (is_timed) graph.input_is_donated.assign(graph.input_is_donated.size(), false);
  const std::vector<bool> varies(snapshot.scalars.size());
  jit::Intermediates intermediates;
  const jit::CompiledTrace compiled = jit::preview(graph, {.scalars = snapshot.scalars, .varies = varies},
                                                   runtime::current_options(snapshot.device), intermediates);
  add_plan(*report, graph, compiled, intermediates);
  if (is_timed) time_launches(compiled, snapshot, *report);
  return Graph(std::move(report));
}

}  // namespace

Tensor named(Tensor tensor, std::string_view name) {
  WEFT_CHECK(tensor.defined(), "named: the tensor is undefined");
  tensor.impl()->set_label(trace::label_of(name));
  return tensor;
}

Graph graph(const std::vector<Tensor>& tensors) { return make_graph(snapshot_of(tensors), false); }

Graph timed_graph(const std::vector<Tensor>& tensors) { return make_graph(snapshot_of(tensors), true); }

std::string Graph::text() const { return to_text(report_->recorded); }

void Graph::save(const std::string& path) const {
  inspection::write_file("save", path, inspection::format_for("save", path)(*report_));
}

}  // namespace weft
