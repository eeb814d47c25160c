// CUDA source, compiled by NVRTC and loaded on one device.
#pragma once

#include <string>

#include "kernels/cuda/api.hpp"

namespace weft::kernels::cuda {

class Module {
 public:
  // Takes the cubin from the disk cache, if that has it.
  Module(int device, const std::string& source);
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  ~Module();

  // It is valid while the module lives.
  FunctionHandle function(const std::string& name) const;

 private:
  int device_;
  ModuleHandle handle_ = nullptr;
};

}  // namespace weft::kernels::cuda
