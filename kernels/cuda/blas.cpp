#include "kernels/cuda/blas.hpp"

#include <atomic>
#include <tuple>

#include "kernels/cuda/memory.hpp"
#include "weft/error.hpp"

namespace weft::kernels::cuda {
namespace {

constinit std::atomic<bool> tf32_is_allowed{false};

void check_blas(Status status, std::string_view action) {
  WEFT_CHECK(status == 0, "cuBLAS: cannot ", action, ": ", cublas().error_string(status));
}

// A device's cuBLAS handle. Holding the device's Stream is what locks it.
class Blas {
 public:
  // A workspace of weft's own keeps cuBLAS from allocating inside a graph. These are the sizes that NVIDIA advises.
  explicit Blas(int device)
      : workspace_bytes_(per_device<Context>(device).capability >= 90 ? int64_t{32} << 20 : int64_t{4} << 20),
        workspace_(allocate_uncounted(device, workspace_bytes_)) {
    const Current current(device);
    check_blas(cublas().create(&handle_), "start");
  }

  BlasHandle handle_for(StreamHandle stream, int math) {
    if (stream != stream_) {
      check_blas(cublas().set_stream(handle_, stream), "set the stream");
      // Setting the stream forgets the workspace.
      check_blas(cublas().set_workspace(handle_, workspace_.get(), workspace_bytes_), "set the workspace");
      stream_ = stream;
    }
    if (math != math_) check_blas(cublas().set_math(handle_, math), "set the math mode");
    math_ = math;
    return handle_;
  }

 private:
  int64_t workspace_bytes_;
  std::shared_ptr<std::byte> workspace_;
  BlasHandle handle_ = nullptr;
  StreamHandle stream_ = nullptr;
  int math_ = kDefaultMath;
};

MatrixStrides transposed(const MatrixStrides& strides) {
  return {.row = strides.column, .column = strides.row, .batch = strides.batch};
}

// The leading dimension, if the matrix is column-major. A dim of extent 1 may have any stride.
std::optional<int64_t> leading_dimension(int64_t rows, int64_t columns, const MatrixStrides& strides) {
  if (rows > 1 && strides.row != 1) return std::nullopt;
  if (columns == 1) return rows;
  return strides.column >= rows ? std::optional(strides.column) : std::nullopt;
}

}  // namespace

std::optional<Gemm::Operand> Gemm::as_operand(int64_t rows, int64_t columns, const MatrixStrides& strides) {
  if (strides.batch < 0) return std::nullopt;
  if (const auto leading = leading_dimension(rows, columns, strides))
    return Operand{.order = kAsStored, .leading = *leading, .batch_stride = strides.batch};
  if (const auto leading = leading_dimension(columns, rows, transposed(strides)))
    return Operand{.order = kTransposed, .leading = *leading, .batch_stride = strides.batch};
  return std::nullopt;
}

std::optional<Gemm> Gemm::describe(const MatmulShape& shape) {
  if (shape.dtype != kFloat32 && shape.dtype != kFloat64) return std::nullopt;
  Gemm gemm;
  gemm.dtype_ = shape.dtype;
  gemm.swaps_operands_ = !leading_dimension(shape.m, shape.n, shape.c);
  const bool swaps = gemm.swaps_operands_;
  gemm.m_ = swaps ? shape.n : shape.m;
  gemm.n_ = swaps ? shape.m : shape.n;
  gemm.k_ = shape.k;
  gemm.batch_ = shape.batch;
  const auto left = as_operand(gemm.m_, gemm.k_, swaps ? transposed(shape.b) : shape.a);
  const auto right = as_operand(gemm.k_, gemm.n_, swaps ? transposed(shape.a) : shape.b);
  const auto result = as_operand(gemm.m_, gemm.n_, swaps ? transposed(shape.c) : shape.c);
  if (!left || !right || !result || result->order != kAsStored) return std::nullopt;
  gemm.left_ = *left;
  gemm.right_ = *right;
  gemm.result_ = *result;
  return gemm;
}

template <class T>
Status Gemm::call(BlasHandle handle, GemmSignature<T>* single, BatchedGemmSignature<T>* batched,
                  const std::array<Address, 3>& matrices) const {
  const T one = 1;
  const T zero = 0;
  const auto* const left = reinterpret_cast<const T*>(matrices[swaps_operands_ ? 1 : 0]);
  const auto* const right = reinterpret_cast<const T*>(matrices[swaps_operands_ ? 0 : 1]);
  auto* const result = reinterpret_cast<T*>(matrices[2]);
  if (batch_ == 1) {
    return single(handle, left_.order, right_.order, m_, n_, k_, &one, left, left_.leading, right, right_.leading,
                  &zero, result, result_.leading);
  }
  return batched(handle, left_.order, right_.order, m_, n_, k_, &one, left, left_.leading, left_.batch_stride, right,
                 right_.leading, right_.batch_stride, &zero, result, result_.leading, result_.batch_stride, batch_);
}

void Gemm::launch(Stream& stream, const std::array<Address, 3>& matrices, bool allows_tf32) const {
  BlasHandle handle =
      per_device<Blas>(stream.device()).handle_for(stream.handle(), allows_tf32 ? kTf32Math : kDefaultMath);
  const Cublas& blas = cublas();
  check_blas(dtype_ == kFloat32 ? call<float>(handle, blas.float_gemm, blas.float_batched_gemm, matrices)
                                : call<double>(handle, blas.double_gemm, blas.double_batched_gemm, matrices),
             "multiply");
}

template <class T>
void solve_triangular(Stream& stream, bool is_upper, bool has_unit_diagonal, int size, int count, const T* a, T* b) {
  BlasHandle handle = per_device<Blas>(stream.device()).handle_for(stream.handle(), kDefaultMath);
  const auto trsm = std::get<TrsmSignature<T>*>(std::tuple(cublas().float_trsm, cublas().double_trsm));
  const T one = 1;
  check_blas(trsm(handle, kOnTheLeft, is_upper ? kUpperTriangle : kLowerTriangle, kAsStored,
                  has_unit_diagonal ? kUnitDiagonal : kStoredDiagonal, size, count, &one, a, size, b, size),
             "solve a triangular system");
}

template void solve_triangular(Stream&, bool, bool, int, int, const float*, float*);
template void solve_triangular(Stream&, bool, bool, int, int, const double*, double*);

void prepare_blas(int device) { per_device<Blas>(device); }

bool allows_tf32() { return tf32_is_allowed; }

void set_allows_tf32(bool allows) { tf32_is_allowed = allows; }

}  // namespace weft::kernels::cuda
