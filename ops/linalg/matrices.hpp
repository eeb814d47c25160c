// What the linear algebra ops share: checks, and the external op that calls LAPACK for each matrix of a batch.
#pragma once

#include <algorithm>
#include <functional>
#include <limits>
#include <vector>

#include "kernels/lapack.hpp"
#include "ops/composite.hpp"
#include "weft/external_op.hpp"

namespace weft::linalg {

void check_matrices(const char* op, const Tensor& input);
void check_square(const char* op, const Tensor& input);
// Reads a status for each matrix, and throws `problem` unless all are zero.
void check_status(const char* op, const Tensor& status, const char* problem);

// An identity matrix for each matrix of `like`.
Tensor identities(const Tensor& like, int64_t rows, int64_t columns);
Tensor diagonals(const Tensor& matrices);
double epsilon_of(const Tensor& input);

// One matrix's part of each of a call's buffers. The outputs start as zeros.
template <class T>
struct Item {
  static constexpr int kLayout = kernels::Lapack<T>::kRowMajor;

  template <class Element = T>
  std::span<const Element> in(size_t at) const {
    return part(inputs[at].as<Element>());
  }
  template <class Element = T>
  std::span<Element> out(size_t at) const {
    return part(outputs[at].as<Element>());
  }
  // LAPACK works in place. This copies an input to an output, and returns that.
  T* copied(size_t input, size_t output) const {
    std::ranges::copy(in(input), out(output).begin());
    return out(output).data();
  }
  void fill_with_nan(size_t output) const { std::ranges::fill(out(output), std::numeric_limits<T>::quiet_NaN()); }
  int rows(size_t input = 0) const { return static_cast<int>(inputs[input].sizes.end()[-2]); }
  int columns(size_t input = 0) const { return static_cast<int>(inputs[input].sizes.back()); }

  template <class Element>
  std::span<Element> part(std::span<Element> all) const {
    return all.subspan(index * (all.size() / count), all.size() / count);
  }

  const kernels::Lapack<T>* lapack;
  InputBuffers inputs;
  OutputBuffers outputs;
  size_t count;
  size_t index;
};

struct Routine {
  std::function<void(const Item<float>&)> on_floats;
  std::function<void(const Item<double>&)> on_doubles;

  // From a generic lambda.
  Routine(const auto& body) : on_floats(body), on_doubles(body) {}  // NOLINT(google-explicit-constructor)
};

// Gets the outputs' gradients, and the inputs followed by the outputs.
using Gradient = std::function<std::vector<Tensor>(TensorList gradients, TensorList saved)>;

// The inputs share their batch dims, and `outputs` describes one matrix's results. `routine` never gets an empty
// matrix.
std::vector<Tensor> map_matrices(const char* op, TensorList inputs, std::vector<TensorSpec> outputs,
                                 const Routine& routine, const Gradient& gradient = {});

}  // namespace weft::linalg
