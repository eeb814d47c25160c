#include "inspect/profile/process_profile.hpp"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "weft/error.hpp"
#include "weft/profiler.hpp"

namespace weft::inspection {
namespace {

struct ProcessProfile {
  std::string path;
  pid_t process = getpid();
  Profiler profiler{};
};

// Never destroyed, since other threads may evaluate during exit.
ProcessProfile* process_profile = nullptr;

void finish_at_exit() {
  // A forked child would write over its parent's file.
  if (getpid() != process_profile->process) return;
  try {
    process_profile->profiler.stop();
    std::cerr << process_profile->profiler.profile();
    process_profile->profiler.save_trace(process_profile->path);
    std::cerr << "\nThe trace is in " << process_profile->path << "; open it at ui.perfetto.dev\n";
  } catch (const std::exception& error) {
    std::cerr << "WEFT_PROFILE: " << error.what() << '\n';
  }
}

}  // namespace

void start_process_profile() {
  const char* const file = std::getenv("WEFT_PROFILE");  // NOLINT(concurrency-mt-unsafe): weft never sets one
  if (file == nullptr || *file == '\0') return;
  // Better to fail now than after a long run.
  WEFT_CHECK(std::ofstream(file, std::ios::app).good(), "WEFT_PROFILE: cannot write ", file);
  process_profile = new ProcessProfile{.path = std::filesystem::absolute(file)};
  WEFT_CHECK(std::atexit(finish_at_exit) == 0, "WEFT_PROFILE: cannot register with atexit");
}

}  // namespace weft::inspection
