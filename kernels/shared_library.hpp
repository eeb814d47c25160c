// A library that is loaded at run time, so that only the programs that use it need it.
#pragma once

#include <dlfcn.h>

#include <string>
#include <vector>

#include "weft/error.hpp"

namespace weft::kernels {

// Never closed, since static tensors may be evaluated during exit.
class SharedLibrary {
 public:
  // The first of `files` that loads.
  explicit SharedLibrary(const std::vector<std::string>& files) {
    for (const std::string& file : files) {
      handle_ = dlopen(file.c_str(), RTLD_LAZY | RTLD_LOCAL);
      file_ = file;
      if (handle_ != nullptr) break;
    }
  }

  bool exists() const { return handle_ != nullptr; }

  template <class Function>
  void find(const std::string& symbol, Function*& function) const {
    function = reinterpret_cast<Function*>(dlsym(handle_, symbol.c_str()));
    WEFT_CHECK(function != nullptr, file_, " lacks ", symbol, ", so it is too old for weft");
  }

 private:
  void* handle_ = nullptr;
  std::string file_;
};

}  // namespace weft::kernels
