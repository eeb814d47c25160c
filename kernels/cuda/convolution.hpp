// Convolution and its two gradients, through cuDNN. Every array is dense, with its channels last.
#pragma once

#include <array>
#include <memory>

#include "kernels/cuda/library_call.hpp"
#include "weft/dtype.hpp"

namespace weft::kernels::cuda {

// The three arrays of a convolution. A call computes one from the other two.
enum class ConvolutionArray : uint8_t { images, filters, outputs };

struct ConvolutionProblem {
  using PerAxis = std::array<int64_t, 2>;

  ConvolutionArray result = ConvolutionArray::outputs;
  ScalarType dtype = kFloat32;
  // By ConvolutionArray: [batch, height, width, channels], or [outputs, height, width, inputs of one group].
  std::array<std::array<int64_t, 4>, 3> shapes{};
  std::array<int64_t, 3> alignments{};  // In bytes.
  PerAxis padding{};
  PerAxis stride{};
  PerAxis dilation{};
  bool allows_tf32 = false;

  auto operator<=>(const ConvolutionProblem&) const = default;
};

struct ConvolutionCall {
  std::shared_ptr<const LibraryCall> call;  // Its arrays are the images, the filters, the outputs and the workspace.
  int64_t workspace_bytes = 0;
};

// The fastest deterministic engine, by cuDNN's heuristics. There must be a cuDNN. Calls are cached.
ConvolutionCall convolution_for(int device, const ConvolutionProblem& problem);

}  // namespace weft::kernels::cuda
