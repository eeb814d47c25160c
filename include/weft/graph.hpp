// Dumps of pending work: its trace, and the plan that would run it. See docs/inspection.md.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "weft/tensor.hpp"

namespace weft {

namespace inspection {
struct Report;
}

/// A snapshot of the pending work behind some tensors, and of the plan that would run it. It keeps no tensor alive.
class Graph {
 public:
  explicit Graph(std::shared_ptr<const inspection::Report> report) : report_(std::move(report)) {}

  /// The trace as recorded, one node a line.
  std::string text() const;

  /// The extension names the format. .txt, .json and .html hold everything; .dot and .svg draw the recorded trace.
  void save(const std::string& path) const;

 private:
  std::shared_ptr<const inspection::Report> report_;
};

/// Gives `tensor` the name that dumps show for it and for its gradient, and returns it. Modules name their parameters
/// and buffers by path.
Tensor named(Tensor tensor, std::string_view name);

/// Evaluates nothing, and changes nothing about what runs later.
Graph graph(const std::vector<Tensor>& tensors);

/// The same, with each launch's time. It runs the plan on the side and drops the results, so the tensors stay pending.
Graph timed_graph(const std::vector<Tensor>& tensors);

}  // namespace weft
