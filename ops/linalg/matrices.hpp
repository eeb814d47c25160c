// What the linear algebra ops share: checks, and the external op that calls LAPACK for each matrix of a batch.
#pragma once

#include <functional>
#include <vector>

#include "kernels/lapack.hpp"
#include "ops/composite.hpp"
#include "weft/external_op.hpp"

namespace weft::linalg {

void check_matrices(const char* op, const Tensor& input);
void check_square(const char* op, const Tensor& input);
// Reads a status for each matrix, and throws `problem` unless all are zero.
void check_status(const char* op, const Tensor& status, const char* problem);

// It reads the elements, since LAPACK's iterations may never end on a NaN or an infinity.
void check_finite(const char* op, const Tensor& input);

// An identity matrix for each matrix of `like`.
Tensor identities(const Tensor& like, int64_t rows, int64_t columns);
Tensor diagonals(const Tensor& matrices);
// The symmetric matrices that have these lower triangles.
Tensor mirrored(const Tensor& matrices);
double epsilon_of(const Tensor& input);

// One matrix's part of each of a call's buffers. A matrix there is column-major, and may lie on a GPU.
template <class T>
struct Item {
  template <class Element = T>
  const Element* in(size_t at) const {
    return part<const Element>(inputs[at].bytes);
  }
  template <class Element = T>
  Element* out(size_t at) const {
    return part<Element>(outputs[at].bytes);
  }
  int32_t* status() const { return out<int32_t>(outputs.size() - 1); }
  // LAPACK works in place. This copies an input to an output, and returns that.
  T* copied(size_t input, size_t output) const {
    lapack->copy(in(input), int64_t{rows(input)} * columns(input), out(output));
    return out(output);
  }
  int rows(size_t input = 0) const { return static_cast<int>(inputs[input].sizes.back()); }
  int columns(size_t input = 0) const { return static_cast<int>(inputs[input].sizes.end()[-2]); }

  template <class Element>
  Element* part(const auto& bytes) const {
    return reinterpret_cast<Element*>(bytes.data() + (index * (bytes.size() / count)));
  }

  kernels::Lapack<T>* lapack;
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
// matrix: the outputs are zeros then.
std::vector<Tensor> map_matrices(const char* op, TensorList inputs, std::vector<TensorSpec> outputs,
                                 const Routine& routine, const Gradient& gradient = {});

}  // namespace weft::linalg
