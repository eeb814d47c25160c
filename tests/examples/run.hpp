// Runs an example program.
#pragma once

#include <sys/wait.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

namespace weft::test {

// A bundle for another machine has them elsewhere.
inline std::string examples_folder() {
  const char* const moved = std::getenv("WEFT_TEST_EXAMPLES");
  return moved != nullptr ? moved : EXAMPLES_FOLDER;
}

struct Outcome {
  int status;
  std::string output;
};

inline Outcome run_example(const std::string& name, const std::string& arguments) {
  const std::string command = "'" + examples_folder() + "/" + name + "' " + arguments + " 2>&1";
  std::FILE* pipe = popen(command.c_str(), "r");
  if (pipe == nullptr) return {-1, "cannot run " + command};
  std::string output;
  for (int next = std::fgetc(pipe); next != EOF; next = std::fgetc(pipe)) output += static_cast<char>(next);
  const int status = pclose(pipe);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, output};
}

inline std::vector<double> losses_in(const std::string& output) {
  std::vector<double> losses;
  for (size_t at = output.find("  loss "); at != std::string::npos; at = output.find("  loss ", at + 1))
    losses.push_back(std::stod(output.substr(at + 7)));
  return losses;
}

}  // namespace weft::test
