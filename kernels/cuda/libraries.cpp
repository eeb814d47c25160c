#include "kernels/cuda/libraries.hpp"

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>
#include <optional>
#include <vector>

#include "kernels/shared_library.hpp"

namespace weft::kernels::cuda {
namespace {

constexpr int kOldestMajor = 12;
constexpr int kNewestMajor = 13;
constexpr int kCudnnMajor = 9;

// The loader's own path comes first, as an empty name. Then come the toolkit's folder, and those that conda and pip
// fill in the active environment.
std::vector<std::filesystem::path> library_folders() {
  // NOLINTBEGIN(concurrency-mt-unsafe): weft never sets a variable.
  const char* const home = std::getenv("CUDA_HOME");
  const std::array environments{std::getenv("VIRTUAL_ENV"), std::getenv("CONDA_PREFIX")};
  // NOLINTEND(concurrency-mt-unsafe)
  std::vector<std::filesystem::path> folders{"", str(home != nullptr ? home : "/usr/local/cuda", "/lib64")};
  for (const char* const environment : environments) {
    if (environment == nullptr) continue;
    const std::filesystem::path lib = folders.emplace_back(str(environment, "/lib"));
    std::error_code is_missing;
    for (const auto& python : std::filesystem::directory_iterator(lib, is_missing)) {
      for (const auto& package :
           std::filesystem::directory_iterator(python / std::filesystem::path("site-packages/nvidia"), is_missing))
        folders.push_back(package.path() / "lib");
    }
  }
  return folders;
}

// Of the major versions from `newest` down to `oldest`.
SharedLibrary find_library(const std::string& name, int newest, int oldest) {
  std::vector<std::string> files;
  for (const std::filesystem::path& folder : library_folders()) {
    for (int major = newest; major >= oldest; --major) files.push_back(folder / str(name, ".so.", major));
  }
  return SharedLibrary(files);
}

// A toolkit that is newer than the driver would make code that the driver cannot load. The library's own
// major version is the toolkit's, less `lag`.
SharedLibrary toolkit_library(const std::string& name, int driver_major, int lag = 0) {
  const int newest = std::min(driver_major, kNewestMajor) - lag;
  SharedLibrary library = find_library(name, newest, kOldestMajor - lag);
  WEFT_CHECK(library.exists(), name, ".so.", newest, " was not found; install the CUDA libraries, and put their ",
             "folder in LD_LIBRARY_PATH or their root in CUDA_HOME");
  return library;
}

#define WEFT_FIND_FUNCTION(name, symbol, signature) library.find(#symbol, functions.name);

void find_functions(const SharedLibrary& library, Driver& functions) { WEFT_CUDA_DRIVER_FUNCTIONS(WEFT_FIND_FUNCTION) }
void find_functions(const SharedLibrary& library, Nvrtc& functions) { WEFT_NVRTC_FUNCTIONS(WEFT_FIND_FUNCTION) }
void find_functions(const SharedLibrary& library, Cublas& functions) { WEFT_CUBLAS_FUNCTIONS(WEFT_FIND_FUNCTION) }
void find_functions(const SharedLibrary& library, CublasLt& functions) { WEFT_CUBLASLT_FUNCTIONS(WEFT_FIND_FUNCTION) }
void find_functions(const SharedLibrary& library, Cudnn& functions) { WEFT_CUDNN_FUNCTIONS(WEFT_FIND_FUNCTION) }
void find_functions(const SharedLibrary& library, Cufft& functions) { WEFT_CUFFT_FUNCTIONS(WEFT_FIND_FUNCTION) }
void find_functions(const SharedLibrary& library, Cusolver& functions){WEFT_CUSOLVER_FUNCTIONS(WEFT_FIND_FUNCTION)}

std::string describe(const Driver& driver, Status status) {
  const char* text = nullptr;
  return str(driver.error_string(status, &text) == 0 ? text : "unknown error", " (error ", status, ')');
}

// NVRTC opens its builtins library by bare name. Outside the loader's path, that works only if it is already loaded.
void load_builtins(const Nvrtc& nvrtc) {
  Dl_info found{};
  int major = 0;
  int minor = 0;
  if (dladdr(reinterpret_cast<void*>(nvrtc.version), &found) == 0 || nvrtc.version(&major, &minor) != 0) return;
  const std::filesystem::path folder = std::filesystem::path(found.dli_fname).parent_path();
  dlopen((folder / str("libnvrtc-builtins.so.", major, '.', minor)).c_str(), RTLD_LAZY);
}

struct Installation {
  Installation() {
    try {
      devices = load();
    } catch (const Error& error) {
      problem = error.what();
    }
  }

  int load() {
    const SharedLibrary library({"libcuda.so.1"});
    WEFT_CHECK(library.exists(), "there is no NVIDIA driver (libcuda.so.1 was not found)");
    find_functions(library, driver);
    const Status status = driver.init(0);
    WEFT_CHECK(status != kStubLibrary, "libcuda.so.1 is the toolkit's stub, not an NVIDIA driver");
    WEFT_CHECK(status == 0 || status == kNoDevice, "the NVIDIA driver cannot start: ", describe(driver, status));
    int count = 0;
    WEFT_CHECK(status == 0 && driver.device_count(&count) == 0 && count > 0, "the NVIDIA driver finds no device");

    int version = 0;
    driver.version(&version);
    major = version / 1000;
    WEFT_CHECK(major >= kOldestMajor, "the NVIDIA driver is for CUDA ", major, ", and weft needs ", kOldestMajor,
               " or later");
    find_functions(toolkit_library("libnvrtc", major), nvrtc);
    load_builtins(nvrtc);
    return count;
  }

  Driver driver;
  Nvrtc nvrtc;
  int major = 0;  // The newest CUDA that the driver runs.
  int devices = 0;
  std::string problem;
};

const Installation& installation() {
  static const auto* const instance = new Installation();
  return *instance;
}

const Installation& working_installation() {
  const Installation& found = installation();
  WEFT_CHECK(found.devices > 0, "CUDA is not available: ", found.problem);
  return found;
}

template <class Functions>
const Functions& loaded_once(const char* name, int lag) {
  static const Functions functions = [&] {
    Functions found;
    find_functions(toolkit_library(name, working_installation().major, lag), found);
    return found;
  }();
  return functions;
}

}  // namespace

int device_count() { return installation().devices; }

const std::string& why_unavailable() { return installation().problem; }

const Driver& driver() { return working_installation().driver; }

const Nvrtc& nvrtc() { return working_installation().nvrtc; }

const Cublas& cublas() { return loaded_once<Cublas>("libcublas", 0); }

const CublasLt& cublas_lt() { return loaded_once<CublasLt>("libcublasLt", 0); }

const Cufft& cufft() { return loaded_once<Cufft>("libcufft", 1); }

const Cusolver& cusolver() { return loaded_once<Cusolver>("libcusolver", 1); }

const Cudnn* cudnn() {
  static const std::optional<Cudnn> functions = []() -> std::optional<Cudnn> {
    const SharedLibrary library = find_library("libcudnn", kCudnnMajor, kCudnnMajor);
    if (!library.exists()) return std::nullopt;
    Cudnn found;
    find_functions(library, found);
    return found;
  }();
  return functions ? &*functions : nullptr;
}

void check(Status status, std::string_view action) {
  WEFT_CHECK(status == 0, "CUDA: cannot ", action, ": ", describe(driver(), status));
}

}  // namespace weft::kernels::cuda
