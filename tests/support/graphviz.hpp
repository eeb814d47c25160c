// For tests of DOT and SVG.
#pragma once

#include <gtest/gtest.h>

#include <string>

#include "inspect/dump/subprocess.hpp"
#include "tests/support/cost.hpp"

namespace weft::support {

// Skipped where Graphviz is not installed.
class GraphvizTest : public FusedTest {
 protected:
  void SetUp() override {
    if (!inspection::run_program("test", {"dot", "-V"}, "")) GTEST_SKIP() << "Graphviz is not installed";
  }
};

// It lays the graph out, with no warning.
inline testing::AssertionResult graphviz_accepts(const std::string& dot) {
  const inspection::Finished finished = inspection::run_program("test", {"dot", "-Tsvg"}, dot).value();
  if (finished.has_succeeded && finished.errors.empty()) return testing::AssertionSuccess();
  return testing::AssertionFailure() << finished.errors;
}

}  // namespace weft::support
