// Runs the programs that dumps can use if they are installed.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weft::inspection {

struct Finished {
  // In a program that ignores SIGCHLD no status is learnt, and this is true. So check the output as well.
  bool has_succeeded = false;
  std::string output;
  std::string errors;
};

// With no shell. Nothing if the program is not on the PATH; throws, naming `caller`, if it cannot be started.
std::optional<Finished> run_program(std::string_view caller, std::vector<std::string> command, std::string_view input);

}  // namespace weft::inspection
