// Lets outside code add a lazy op of its own: a library call, input and output, or a collective.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "weft/tensor.hpp"

namespace weft {

struct TensorSpec {
  std::vector<int64_t> sizes;
  ScalarType dtype = kFloat32;
  /// If set, this replaces `sizes[0]`, and need not be known until the op runs.
  optional<SymInt> rows{};
  /// If false, the output is on the inputs' GPU, if they have one.
  bool is_on_host = false;
};

/// A symbolic size whose value is the one element of `count`, such as an earlier op's count of the rows that a later op
/// will return. On the CPU this evaluates nothing. The size is limited to [0, 2⁴⁰]. `hint` is its expected value, and
/// affects only speed.
SymInt lazy_size(const Tensor& count, int64_t hint);

/// Row-major elements, in host memory unless the op `takes_device_memory`. Valid only until the callback returns.
template <class Byte>
struct HostBuffer {
  IntArrayRef sizes;
  ScalarType dtype = kFloat32;
  std::span<Byte> bytes;
  Device device = kCPU;

  /// Throws unless `T` is the dtype's type, and the host can read the elements.
  template <class T>
  auto as() const {
    WEFT_CHECK(device.is_cpu(), "as: the buffer is on ", device);
    WEFT_CHECK(dtype_of<T>() == dtype, "as: asked for ", dtype_name(dtype_of<T>()), ", but the buffer is ",
               dtype_name(dtype));
    using Element = std::conditional_t<std::is_const_v<Byte>, const T, T>;
    return std::span(reinterpret_cast<Element*>(bytes.data()), bytes.size() / sizeof(T));
  }
};

using InputBuffers = std::span<const HostBuffer<const std::byte>>;
using OutputBuffers = std::span<const HostBuffer<std::byte>>;

/// An op that weft does not compute itself. A call records a node, and copies the callbacks, which must therefore own
/// what they use, or be run before it goes. Work before and after the op is fused as usual, and the inputs of all the
/// calls that can run next are computed by one plan.
///
///     const ExternalOp reverse{
///         .name = "reverse",
///         .shapes = [](TensorList in) { return std::vector<TensorSpec>{{in[0].sizes().vec(), kFloat32}}; },
///         .run = [](InputBuffers in, OutputBuffers out) {
///           std::ranges::reverse_copy(in[0].as<float>(), out[0].as<float>().begin());
///         }};
///     Tensor y = reverse({x})[0];
struct ExternalOp {
  // NOLINTBEGIN(readability-redundant-member-init): they let a caller leave fields out without a warning.

  /// The prefix of error messages.
  std::string name{};

  /// Runs at the call. Checks the inputs, without reading them, and describes the outputs, if there are any.
  std::function<std::vector<TensorSpec>(TensorList inputs)> shapes{};

  /// Fills every output. It runs at most once a call, on the thread that needs a result, and may not compute tensors.
  /// What it throws becomes a deferred error: its results are poisoned, writes of one are cancelled, and the thread's
  /// next read or `end_step()` throws it.
  std::function<void(InputBuffers inputs, OutputBuffers outputs)> run{};

  /// Runs in place of `run` if an input is poisoned, as the outputs then are. Optional.
  std::function<void(const std::string& error)> skip{};

  /// Records a gradient for each input from those of the outputs, with any ops, external ones included. `saved` holds
  /// the inputs and then the outputs, as far as they are asked for below. A backward pass meets calls in the reverse
  /// of their order. Without this, a pass that reaches the op throws.
  std::function<std::vector<Tensor>(TensorList gradients, TensorList saved)> gradient{};
  bool saves_inputs = false;
  bool saves_outputs = false;

  /// All the process's ordered calls run one at a time, in the order they were made, even if their results are
  /// dropped: when a result of one or of a later one is needed, and at the latest by `end_step()`, `synchronize()` or
  /// the program's exit. Any other call runs only if a result is needed.
  bool is_ordered = false;

  /// A call on CUDA tensors runs at once, and throws its errors then. They are copied to the host and back, unless this
  /// is set. Then `run` gets their own memory, with the GPU idle and its primary context current, and must wait for any
  /// work that it queues.
  bool takes_device_memory = false;

  // NOLINTEND(readability-redundant-member-init)

  std::vector<Tensor> operator()(TensorList inputs) const;
};

}  // namespace weft
