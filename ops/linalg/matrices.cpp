#include "ops/linalg/matrices.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

#include "kernels/cuda/solver.hpp"

namespace weft::linalg {
namespace {

template <class T>
void run_each(const std::function<void(const Item<T>&)>& routine, InputBuffers inputs, OutputBuffers outputs) {
  if (std::ranges::any_of(inputs, [](const auto& input) { return input.bytes.empty(); })) {
    for (const HostBuffer<std::byte>& output : outputs) std::ranges::fill(output.bytes, std::byte{});
    return;
  }
  const Device device = inputs[0].device;
  const auto on_gpu = device.is_cuda() ? kernels::cuda::device_lapack<T>(device.index()) : nullptr;
  kernels::Lapack<T>* const lapack = on_gpu ? on_gpu.get() : &kernels::host_lapack<T>();
  const IntArrayRef sizes = inputs[0].sizes;
  const size_t count = std::reduce(sizes.begin(), sizes.end() - 2, size_t{1}, std::multiplies());
  for (size_t index = 0; index < count; ++index)
    routine({.lapack = lapack, .inputs = inputs, .outputs = outputs, .count = count, .index = index});
}

// Those of this rank are matrices, and the others are vectors or numbers.
std::vector<Tensor> with_matrices_transposed(TensorList tensors, int64_t rank) {
  std::vector<Tensor> results = tensors.vec();
  for (Tensor& tensor : results) {
    if (tensor.defined() && tensor.dim() == rank) tensor = tensor.mT();
  }
  return results;
}

std::vector<int64_t> batched(const Tensor& like, IntArrayRef sizes) {
  std::vector<int64_t> all(like.sizes().begin(), like.sizes().end() - 2);
  all.insert(all.end(), sizes.begin(), sizes.end());
  return all;
}

}  // namespace

void check_matrices(const char* op, const Tensor& input) {
  WEFT_CHECK(input.dim() >= 2, op, ": needs 2 dims or more, but the shape is ", input.sizes());
  WEFT_CHECK(input.dtype() == kFloat32 || input.dtype() == kFloat64, op,
             ": needs float32 or float64, but the input is ", dtype_name(input.dtype()));
  WEFT_CHECK(std::max(input.size(-2), input.size(-1)) <= std::numeric_limits<int>::max(), op,
             ": LAPACK cannot index shape ", input.sizes());
}

void check_square(const char* op, const Tensor& input) {
  check_matrices(op, input);
  WEFT_CHECK(input.size(-2) == input.size(-1), op, ": needs square matrices, but the shape is ", input.sizes());
}

void check_status(const char* op, const Tensor& status, const char* problem) {
  if (!status.any().item<bool>()) return;
  const auto first = status.flatten().nonzero()[0].item<int64_t>();
  throw Error(str(op, ": ", status.dim() == 0 ? "the matrix" : str("matrix ", first, " of the batch"), ' ', problem));
}

void check_finite(const char* op, const Tensor& input) {
  check_status(op, input.isfinite().flatten(-2).all(-1).logical_not(), "has a NaN or an infinity");
}

Tensor identities(const Tensor& like, int64_t rows, int64_t columns) {
  return weft::eye(rows, columns, like.options()).expand(batched(like, {rows, columns}));
}

Tensor diagonals(const Tensor& matrices) { return matrices.diagonal(0, -2, -1); }

Tensor mirrored(const Tensor& matrices) { return matrices.tril() + matrices.tril(-1).mT(); }

double epsilon_of(const Tensor& input) {
  return input.dtype() == kFloat32 ? std::numeric_limits<float>::epsilon() : std::numeric_limits<double>::epsilon();
}

std::vector<Tensor> map_matrices(const char* op, TensorList inputs, std::vector<TensorSpec> outputs,
                                 const Routine& routine, const Gradient& gradient) {
  if (inputs[0].is_cpu()) kernels::host_lapack<float>();  // So that a missing library throws at the call.
  for (const Tensor& input : inputs) runtime::check_same_device(op, inputs[0], input);
  for (TensorSpec& output : outputs) {
    std::ranges::reverse(output.sizes);
    output.sizes = batched(inputs[0], output.sizes);
  }
  const int64_t rank = inputs[0].dim();
  const auto run = [routine](InputBuffers in, OutputBuffers out) {
    if (in[0].dtype == kFloat32)
      run_each(routine.on_floats, in, out);
    else
      run_each(routine.on_doubles, in, out);
  };
  // Within an op's scope, autocast leaves the formula's matmuls alone.
  const auto scoped_gradient = [op, gradient, rank](TensorList gradients, TensorList saved) {
    const trace::OpScope scope(op);
    return with_matrices_transposed(
        gradient(with_matrices_transposed(gradients, rank), with_matrices_transposed(saved, rank)), rank);
  };
  const ExternalOp call{.name = op,
                        .shapes = [outputs](TensorList /*inputs*/) { return outputs; },
                        .run = run,
                        .gradient = gradient ? Gradient(scoped_gradient) : Gradient(),
                        .saves_inputs = true,
                        .saves_outputs = true,
                        .takes_device_memory = std::ranges::all_of(inputs, &Tensor::numel)};
  return with_matrices_transposed(call(with_matrices_transposed(inputs, rank)), rank);
}

}  // namespace weft::linalg
