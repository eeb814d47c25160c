// libcuda: modules and launches. A "cubin" is a line with its architecture and length, and then a shared object.
#include <dlfcn.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <list>

#include "tests/cuda/mock/exports.hpp"

namespace mock {
namespace {

constexpr unsigned kMostThreads = 1024;
constexpr size_t kMostParameterBytes = 4096;

struct Module;

struct Function {
  const Module* module = nullptr;
  const Entry* entry = nullptr;  // Null if there is no work to do.
};

struct Module {
  int device = 0;
  void* library = nullptr;
  bool is_loaded = true;
  std::list<Function> functions{};
};

// They outlive their unloading, so that a later use is caught.
std::list<Module>& modules() {
  static auto* const instance = new std::list<Module>();
  return *instance;
}

void* load(std::string_view object) {
  const std::string name = "weft-mock-" + std::to_string(getpid()) + '-' + std::to_string(modules().size());
  const std::filesystem::path file = std::filesystem::temp_directory_path() / name;
  std::ofstream(file, std::ios::binary) << object;
  void* const library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  std::filesystem::remove(file);
  require(library != nullptr, "the image is damaged", kInvalidImage);
  *static_cast<Machine**>(dlsym(library, "mock_machine")) = &machine;
  return library;
}

// The driver copies a launch's parameters when it is queued.
class Parameters {
 public:
  Parameters(const Entry& entry, void** given) {
    size_t total = 0;
    for (const unsigned* bytes = entry.parameter_bytes; *bytes != 0; ++bytes) {
      const auto* const start = static_cast<const std::byte*>(given[copies_.size()]);
      copies_.emplace_back(start, start + *bytes);
      total += *bytes;
    }
    require(total <= kMostParameterBytes, "the parameters take too many bytes");
  }

  std::vector<void*> addresses() {
    std::vector<void*> all;
    all.reserve(copies_.size());
    for (std::vector<std::byte>& copy : copies_) all.push_back(copy.data());
    return all;
  }

 private:
  std::vector<std::vector<std::byte>> copies_;
};

}  // namespace
}  // namespace mock

// NOLINTNEXTLINE(google-build-using-namespace): the exported functions must be global.
using namespace mock;

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's.
extern "C" {

Status cuModuleLoadData(ModuleHandle* module, const void* image) {
  return answer(__func__, [&] {
    require_no_capture();
    const auto* const text = static_cast<const char*>(image);
    int architecture = 0;
    size_t bytes = 0;
    const bool is_ptx = std::sscanf(text, "mock compute_%d %zu", &architecture, &bytes) == 2;
    require(is_ptx || std::sscanf(text, "mock sm_%d %zu", &architecture, &bytes) == 2, "the image is no cubin",
            kInvalidImage);
    int major = 0;
    int minor = 0;
    cuDeviceGetAttribute(&major, kCapabilityMajor, current_device());
    cuDeviceGetAttribute(&minor, kCapabilityMinor, current_device());
    require((is_ptx || architecture / 10 == major) && architecture <= (10 * major) + minor,
            "the cubin is for another device", kNoBinaryForDevice);
    void* const library = bytes > 0 ? load({std::strchr(text, '\n') + 1, bytes}) : nullptr;
    *module =
        reinterpret_cast<ModuleHandle>(&modules().emplace_back(Module{.device = current_device(), .library = library}));
  });
}

Status cuModuleUnload(ModuleHandle handle) {
  return answer(__func__, [&] {
    Module& module = *reinterpret_cast<Module*>(handle);
    require(module.device == current_device() && module.is_loaded, "the module is not the current context's",
            kInvalidHandle);
    module.is_loaded = false;
    if (module.library != nullptr) dlclose(module.library);
  });
}

Status cuModuleGetFunction(FunctionHandle* function, ModuleHandle handle, const char* name) {
  return answer(__func__, [&] {
    Module& module = *reinterpret_cast<Module*>(handle);
    require(module.device == current_device() && module.is_loaded, "the module is not the current context's",
            kInvalidHandle);
    Function& found = module.functions.emplace_back(Function{.module = &module});
    if (module.library != nullptr) {
      found.entry = static_cast<const Entry*>(dlsym(module.library, (std::string(name) + "_entry").c_str()));
      require(found.entry != nullptr, "the module has no such kernel", kNotFound);
    }
    *function = reinterpret_cast<FunctionHandle>(&found);
  });
}

Status cuLaunchKernel(FunctionHandle handle, unsigned blocks, unsigned grid_y, unsigned grid_z, unsigned threads,
                      unsigned block_y, unsigned block_z, unsigned shared_bytes, StreamHandle stream, void** given,
                      void** extra) {
  return answer(__func__, [&] {
    const Function function = *reinterpret_cast<Function*>(handle);
    const Module& module = *function.module;
    require(module.device == current_device() && module.is_loaded, "the kernel is not the current context's",
            kInvalidHandle);
    require(blocks > 0 && blocks <= INT32_MAX && threads > 0 && threads <= kMostThreads,
            "the launch is empty or too large");
    require(grid_y == 1 && grid_z == 1 && block_y == 1 && block_z == 1 && shared_bytes == 0 && extra == nullptr,
            "the mock driver has only one dim, and no dynamic shared memory");
    if (function.entry == nullptr) return;
    require(static_cast<int>(threads) <= function.entry->most_threads, "the block exceeds the kernel's launch bounds");
    stream_of(stream).add([=, parameters = Parameters(*function.entry, given)]() mutable {
      if (!function.module->is_loaded) die("a module was unloaded before its kernel ran");
      run_grid(function.module->device, *function.entry, blocks, static_cast<int>(threads),
               parameters.addresses().data());
    });
  });
}
}
// NOLINTEND(readability-identifier-naming)
