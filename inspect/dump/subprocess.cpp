#include "inspect/dump/subprocess.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "weft/error.hpp"

namespace weft::inspection {
namespace {

std::string message_of(int error) { return std::generic_category().message(error); }

// It has no name, and goes when it is closed. Unlike a pipe, it never blocks or raises a signal.
class TemporaryFile {
 public:
  TemporaryFile(std::string_view caller, std::string_view contents) : file_(std::tmpfile(), &std::fclose) {
    const bool is_written = file_ != nullptr && fcntl(descriptor(), F_SETFD, FD_CLOEXEC) == 0 &&
                            std::fwrite(contents.data(), 1, contents.size(), file_.get()) == contents.size() &&
                            std::fseek(file_.get(), 0, SEEK_SET) == 0;
    WEFT_CHECK(is_written, caller, ": cannot write a temporary file: ", message_of(errno));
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

}  // namespace

std::optional<Finished> run_program(std::string_view caller, std::vector<std::string> command, std::string_view input) {
  const TemporaryFile given(caller, input);
  const TemporaryFile output(caller, "");
  const TemporaryFile errors(caller, "");
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, given.descriptor(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output.descriptor(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, errors.descriptor(), STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawnp(&child, command.front().c_str(), &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error == ENOENT) return std::nullopt;
  WEFT_CHECK(error == 0, caller, ": cannot run `", command.front(), "`: ", message_of(error));

  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  // POSIX lets a missing program be reported this way instead, as it is under emulators.
  constexpr int kNotFound = 127;
  if (WIFEXITED(status) && WEXITSTATUS(status) == kNotFound && errors.contents().empty()) return std::nullopt;
  return Finished{.has_succeeded = status == 0, .output = output.contents(), .errors = errors.contents()};
}

}  // namespace weft::inspection
