// A look at recorded work.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "weft/tensor.hpp"

namespace weft {

namespace trace {
struct Graph;
}

/// A snapshot of the pending work behind some tensors. It keeps no tensor alive.
class Graph {
 public:
  explicit Graph(std::shared_ptr<const trace::Graph> trace) : trace_(std::move(trace)) {}

  /// The trace as recorded, one node a line.
  std::string text() const;

 private:
  std::shared_ptr<const trace::Graph> trace_;
};

/// Gives `tensor` the name that dumps show for it and for its gradient, and returns it. Modules name their parameters
/// and buffers by path.
Tensor named(Tensor tensor, std::string_view name);

/// Evaluates nothing, and changes nothing about what runs later.
Graph graph(const std::vector<Tensor>& tensors);

}  // namespace weft
