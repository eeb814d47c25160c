// The SVG format: DOT, laid out by Graphviz.
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "runtime/inspection/dot.hpp"
#include "runtime/inspection/formats.hpp"
#include "weft/error.hpp"

namespace weft::inspection {
namespace {

// Graphviz's time grows much faster than the graph, and nobody could read the result.
constexpr size_t kMostNodes = 2000;

std::string message_of(int error) { return std::generic_category().message(error); }

// It has no name, and goes when it is closed. Unlike a pipe, it never blocks or raises a signal.
class TemporaryFile {
 public:
  explicit TemporaryFile(std::string_view contents = "") : file_(std::tmpfile(), &std::fclose) {
    const bool is_written = file_ != nullptr && fcntl(descriptor(), F_SETFD, FD_CLOEXEC) == 0 &&
                            std::fwrite(contents.data(), 1, contents.size(), file_.get()) == contents.size() &&
                            std::fseek(file_.get(), 0, SEEK_SET) == 0;
    WEFT_CHECK(is_written, "save: cannot write a temporary file for Graphviz: ", message_of(errno));
  }

  int descriptor() const { return fileno(file_.get()); }

  std::string contents() const {
    std::string text;
    std::array<char, 4096> block{};
    while (true) {
      const ssize_t count = pread(descriptor(), block.data(), block.size(), static_cast<off_t>(text.size()));
      if (count <= 0) return text;
      text.append(block.data(), count);
    }
  }

 private:
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
};

pid_t start_graphviz(const TemporaryFile& input, const TemporaryFile& output, const TemporaryFile& errors) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input.descriptor(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output.descriptor(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, errors.descriptor(), STDERR_FILENO);
  std::string program = "dot";
  std::string format = "-Tsvg";
  const std::array<char*, 3> arguments{program.data(), format.data(), nullptr};
  pid_t child = 0;
  const int error = posix_spawnp(&child, program.c_str(), &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  WEFT_CHECK(error != ENOENT, "save: SVG needs Graphviz, and its `dot` is not on the PATH. Install it ",
             "(apt-get install graphviz), or save as .html, which needs nothing");
  WEFT_CHECK(error == 0, "save: cannot run Graphviz's `dot`: ", message_of(error));
  return child;
}

}  // namespace

std::string to_svg(const Report& report) {
  const Dot dot = draw(report);
  WEFT_CHECK(dot.nodes <= kMostNodes, "save: this graph has ", dot.nodes, " nodes with its repeats folded, and SVG is ",
             "limited to ", kMostNodes, ", since Graphviz is slow beyond that. Save it as .html");
  const TemporaryFile input(dot.text);
  const TemporaryFile output;
  const TemporaryFile errors;
  const pid_t child = start_graphviz(input, output, errors);

  // In a program that ignores SIGCHLD, this waits and then learns no status. So the output is checked as well.
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  std::string svg = output.contents();
  WEFT_CHECK(status == 0 && svg.find("</svg>") != std::string::npos,
             "save: Graphviz's `dot` failed: ", errors.contents());
  return svg;
}

}  // namespace weft::inspection
