// Work that one of NVIDIA's libraries queues, for fixed shapes.
#pragma once

#include <span>

#include "kernels/cuda/stream.hpp"

namespace weft::kernels::cuda {

class LibraryCall {
 public:
  virtual ~LibraryCall() = default;

  // It allocates nothing, so it may be captured.
  virtual void launch(Stream& stream, std::span<const Address> arrays) const = 0;
};

}  // namespace weft::kernels::cuda
