#include "kernels/cuda/module.hpp"

#include <vector>

#include "kernels/cuda/disk_cache.hpp"
#include "kernels/cuda/stream.hpp"
#include "weft/error.hpp"

namespace weft::kernels::cuda {
namespace {

void check_nvrtc(Status status, std::string_view action) {
  WEFT_CHECK(status == 0, "NVRTC: cannot ", action, ": ", nvrtc().error_string(status));
}

std::string nvrtc_version() {
  int major = 0;
  int minor = 0;
  check_nvrtc(nvrtc().version(&major, &minor), "learn its version");
  return str(major, '.', minor);
}

// The newest that NVRTC knows, and that the device has the instructions of.
int architecture_for(const Context& context) {
  constexpr int kOldest = 70;  // For __grid_constant__.
  WEFT_CHECK(context.capability >= kOldest, "CUDA: the ", context.name, " is sm_", context.capability,
             ", and weft needs sm_", kOldest, " or later");
  int count = 0;
  check_nvrtc(nvrtc().architecture_count(&count), "list its architectures");
  std::vector<int> known(count);
  check_nvrtc(nvrtc().architectures(known.data()), "list its architectures");
  int best = 0;
  for (const int each : known) {
    if (each <= context.capability) best = std::max(best, each);
  }
  WEFT_CHECK(best > 0, "NVRTC ", nvrtc_version(), " cannot compile for the ", context.name, " (sm_", context.capability,
             "); install the CUDA libraries of a release that can");
  return best;
}

std::string compile(const std::string& source, const std::vector<const char*>& options, bool gives_ptx) {
  const auto destroy = [](ProgramHandle program) { nvrtc().destroy(&program); };
  ProgramHandle program = nullptr;
  check_nvrtc(nvrtc().create(&program, source.c_str(), "weft.cu", 0, nullptr, nullptr), "make a program");
  const std::unique_ptr<OpaqueProgram, decltype(destroy)> owner(program, destroy);

  size_t size = 0;
  if (const Status status = nvrtc().compile(program, static_cast<int>(options.size()), options.data()); status != 0) {
    check_nvrtc(nvrtc().log_size(program, &size), "read its log");
    std::vector<char> log(size + 1);
    check_nvrtc(nvrtc().log(program, log.data()), "read its log");
    fail("NVRTC: cannot compile: ", nvrtc().error_string(status), '\n', log.data());
  }
  check_nvrtc((gives_ptx ? nvrtc().ptx_size : nvrtc().cubin_size)(program, &size), "read the code");
  std::string code(size, '\0');
  check_nvrtc((gives_ptx ? nvrtc().ptx : nvrtc().cubin)(program, code.data()), "read the code");
  return code;
}

}  // namespace

Module::Module(int device, const std::string& source) : device_(device) {
  const Context& context = per_device<Context>(device);
  const int newest = architecture_for(context);
  // A cubin runs only within its major capability. The driver compiles PTX for a GPU that is newer than NVRTC.
  const bool needs_ptx = newest / 10 < context.capability / 10;
  const std::string architecture = str("--gpu-architecture=", needs_ptx ? "compute_" : "sm_", newest);
  // With contraction, a value's bits would depend on what else was fused with it.
  const std::vector<const char*> options{architecture.c_str(), "--std=c++17", "--fmad=false"};
  std::string key = str("NVRTC ", nvrtc_version());
  for (const char* const option : options) key.append(" ").append(option);
  key.append("\n").append(source);

  const Current current(device);
  DiskCache& cache = DiskCache::of_process();
  const std::optional<std::string> cached = cache.find(key);
  if (cached && driver().load_module(&handle_, cached->data()) == 0) return;
  const std::string code = compile(source, options, needs_ptx);
  check(driver().load_module(&handle_, code.data()), "load the compiled kernels");
  cache.store(key, code);
}

Module::~Module() {
  destroy_later(device_, [handle = handle_] { driver().unload_module(handle); });
}

FunctionHandle Module::function(const std::string& name) const {
  const Current current(device_);
  FunctionHandle function = nullptr;
  check(driver().find_function(&function, handle_, name.c_str()), "find a compiled kernel");
  return function;
}

}  // namespace weft::kernels::cuda
