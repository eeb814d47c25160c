// A report as Graphviz takes it.
#pragma once

#include <cstddef>
#include <string>

#include "inspect/dump/report.hpp"

namespace weft::inspection {

struct Dot {
  std::string text;
  size_t nodes = 0;  // Those that are left once repeats are folded.
};

Dot draw(const Report& report);

}  // namespace weft::inspection
