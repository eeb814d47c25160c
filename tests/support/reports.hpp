// Reads what a graph saves.
#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

#include "weft/graph.hpp"

namespace weft::support {

inline std::string saved_text(const Graph& graph, const char* extension = ".txt") {
  const std::filesystem::path path = str(testing::TempDir(), "weft_graph_", getpid(), extension);
  graph.save(path);
  const std::string text = str(std::ifstream(path).rdbuf());
  std::filesystem::remove(path);
  return text;
}

// The first line of `text` that holds `words`, or "".
inline std::string line_with(const std::string& text, const std::string& words) {
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    if (line.find(words) != std::string::npos) return line;
  }
  return "";
}

}  // namespace weft::support
