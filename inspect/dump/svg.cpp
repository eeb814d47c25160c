// The SVG format: DOT, laid out by Graphviz.
#include "inspect/dump/dot.hpp"
#include "inspect/dump/formats.hpp"
#include "inspect/dump/subprocess.hpp"
#include "weft/error.hpp"

namespace weft::inspection {
namespace {

// Graphviz's time grows much faster than the graph, and nobody could read the result.
constexpr size_t kMostNodes = 2000;

}  // namespace

std::string to_svg(const Report& report) {
  const Dot dot = draw(report);
  WEFT_CHECK(dot.nodes <= kMostNodes, "save: this graph has ", dot.nodes, " nodes with its repeats folded, and SVG is ",
             "limited to ", kMostNodes, ", since Graphviz is slow beyond that. Save it as .html");
  const std::optional<Finished> graphviz = run_program("save", {"dot", "-Tsvg"}, dot.text);
  WEFT_CHECK(graphviz, "save: SVG needs Graphviz, and its `dot` is not on the PATH. Install it ",
             "(apt-get install graphviz), or save as .html, which needs nothing");
  WEFT_CHECK(graphviz->has_succeeded && graphviz->output.find("</svg>") != std::string::npos,
             "save: Graphviz's `dot` failed: ", graphviz->errors);
  return graphviz->output;
}

}  // namespace weft::inspection
