// libnvrtc: builds CUDA text with the host's compiler. Each program is kept in MOCK_CUDA_FOLDER, for the real one to
// try.
#include <unistd.h>

#include <array>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <span>
#include <sstream>

#include "tests/cuda/mock/exports.hpp"

namespace mock {
namespace {

namespace fs = std::filesystem;

constexpr Status kInvalidOption = 5;
constexpr Status kDoesNotCompile = 6;
constexpr std::array kArchitectures{75, 80, 90, 100};

struct Program {
  std::string source;
  std::string log{};
  std::string cubin{};  // Empty for a virtual architecture.
  std::string ptx{};
};

Program& program_of(ProgramHandle handle) { return *reinterpret_cast<Program*>(handle); }

std::string contents_of(const fs::path& file) {
  return (std::ostringstream() << std::ifstream(file, std::ios::binary).rdbuf()).str();
}

// Each kernel begins `__global__ void __launch_bounds__(THREADS, BLOCKS)\nNAME(PARAMETERS)`.
std::string entries_of(const std::string& source) {
  const std::string opening = "__global__ void __launch_bounds__(";
  std::ostringstream entries;
  for (size_t at = source.find(opening); at != std::string::npos; at = source.find(opening, at)) {
    const auto text_before = [&](std::string_view end) {
      const size_t start = std::exchange(at, source.find(end, at) + end.size());
      return source.substr(start, at - end.size() - start);
    };
    text_before(opening);
    const std::string threads = text_before(",");
    text_before(")\n");
    const std::string name = text_before("(");
    const std::string entry = "mock::EntryOf<" + name + ">::";
    entries << "extern \"C\" void " << name << '(' << text_before(")") << ");\nextern \"C\" const mock::Entry " << name
            << "_entry{" << entry << "call, " << entry << "kBytes, " << threads << "};\n";
  }
  return entries.str();
}

// Each file appears whole, since tests run side by side.
std::string build(Program& program, const std::string& options) {
  const fs::path folder = setting("MOCK_CUDA_FOLDER");
  require(!folder.empty(), "MOCK_CUDA_FOLDER is not set");
  fs::create_directories(folder);
  const std::string stem = folder / std::to_string(std::hash<std::string>()(program.source));
  const std::string own = stem + '-' + std::to_string(getpid());
  std::ofstream(own) << "//" << options << '\n' << program.source;
  fs::rename(own, stem + ".cu");
  if (!setting("MOCK_CUDA_NO_WORK").empty()) return "";
  if (fs::exists(stem + ".so")) return contents_of(stem + ".so");

  std::ofstream(own + ".cpp") << program.source << entries_of(program.source);
  // Unoptimised, it builds three times as fast. A misaligned access traps.
  const std::string command = MOCK_CUDA_COMPILER
                              " -std=c++17 -O0 -w -pipe -shared -fPIC -nostdlib -fno-exceptions -fno-rtti"
                              " -fno-asynchronous-unwind-tables -fno-gnu-unique -ffp-contract=off -fsanitize=alignment"
                              " -fsanitize-undefined-trap-on-error -include '" MOCK_CUDA_LANGUAGE "' '" +
                              own + ".cpp' -o '" + own + "' 2> '" + own + ".log'";
  const bool is_built = std::system(command.c_str()) == 0;
  program.log = contents_of(own + ".log");
  for (const char* const ending : {".cpp", ".log"}) fs::remove(own + ending);
  require(is_built, "", kDoesNotCompile);
  fs::rename(own, stem + ".so");
  return contents_of(stem + ".so");
}

}  // namespace
}  // namespace mock

// NOLINTNEXTLINE(google-build-using-namespace): the exported functions must be global.
using namespace mock;

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's.
extern "C" {

// No release has this number, so a disk cache never mixes its code with a real one's.
Status nvrtcVersion(int* major, int* minor) {
  *major = 13;
  *minor = setting("MOCK_CUDA_NO_WORK").empty() ? 99 : 98;
  return 0;
}

const char* nvrtcGetErrorString(Status /*status*/) { return "refused by the mock NVRTC"; }

Status nvrtcGetNumSupportedArchs(int* count) {
  return answer(__func__, [&] { *count = kArchitectures.size(); });
}

Status nvrtcGetSupportedArchs(int* architectures) {
  return answer(__func__, [&] { std::ranges::copy(kArchitectures, architectures); });
}

Status nvrtcCreateProgram(ProgramHandle* program, const char* source, const char* /*name*/, int headers,
                          const char* const* /*header_texts*/, const char* const* /*header_names*/) {
  return answer(__func__, [&] {
    require(headers == 0 && std::strstr(source, "#include") == nullptr, "NVRTC has no headers of its own");
    *program = reinterpret_cast<ProgramHandle>(new Program{.source = source});
  });
}

Status nvrtcCompileProgram(ProgramHandle handle, int count, const char* const* options) {
  return answer(__func__, [&] {
    int architecture = 0;
    bool is_virtual = false;
    std::string others;
    for (const char* const option : std::span(options, count)) {
      if (std::sscanf(option, "--gpu-architecture=compute_%d", &architecture) == 1) {
        is_virtual = true;
      } else if (std::sscanf(option, "--gpu-architecture=sm_%d", &architecture) != 1) {
        others += std::string(" ") + option;
      }
    }
    require(std::ranges::count(kArchitectures, architecture) == 1, "a cubin needs a known architecture",
            kInvalidOption);
    const std::string object = build(program_of(handle), others);
    const std::string image = std::to_string(architecture) + ' ' + std::to_string(object.size()) + '\n' + object;
    program_of(handle).ptx = "mock compute_" + image;
    if (!is_virtual) program_of(handle).cubin = "mock sm_" + image;
  });
}

Status nvrtcGetProgramLogSize(ProgramHandle program, size_t* size) {
  return answer(__func__, [&] { *size = program_of(program).log.size() + 1; });
}

Status nvrtcGetProgramLog(ProgramHandle program, char* log) {
  return answer(__func__, [&] { *std::ranges::copy(program_of(program).log, log).out = '\0'; });
}

Status nvrtcGetCUBINSize(ProgramHandle program, size_t* size) {
  return answer(__func__, [&] { *size = program_of(program).cubin.size(); });
}

Status nvrtcGetCUBIN(ProgramHandle program, char* cubin) {
  return answer(__func__, [&] { std::ranges::copy(program_of(program).cubin, cubin); });
}

Status nvrtcGetPTXSize(ProgramHandle program, size_t* size) {
  return answer(__func__, [&] { *size = program_of(program).ptx.size(); });
}

Status nvrtcGetPTX(ProgramHandle program, char* ptx) {
  return answer(__func__, [&] { std::ranges::copy(program_of(program).ptx, ptx); });
}

Status nvrtcDestroyProgram(ProgramHandle* program) {
  return answer(__func__, [&] { delete &program_of(std::exchange(*program, nullptr)); });
}
}
// NOLINTEND(readability-identifier-naming)
