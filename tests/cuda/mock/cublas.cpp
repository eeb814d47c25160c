// libcublas: column-major matmuls and triangular solves, with the reference BLAS's checks on their arguments.
#include <bit>
#include <list>

#include "tests/cuda/mock/exports.hpp"

namespace mock {
namespace {

constexpr Status kBlasInvalidValue = 7;

struct Handle {
  int device = 0;
  StreamHandle stream = nullptr;
  bool has_workspace = false;
  int math = kDefaultMath;
};

Handle& handle_of(BlasHandle handle) {
  Handle& found = *reinterpret_cast<Handle*>(handle);
  require(found.device == current_device(), "the handle is not the current context's", kBlasInvalidValue);
  return found;
}

// `rows` and `columns` are those after `order` is applied.
template <class T>
class Matrices {
 public:
  Matrices(const T* start, int order, int64_t rows, int64_t columns, int64_t leading, int64_t stride, int64_t count)
      : address_(reinterpret_cast<Address>(start)),
        is_transposed_(order == kTransposed),
        leading_(leading),
        stride_(stride) {
    if (is_transposed_) std::swap(rows, columns);
    require(order == kAsStored || is_transposed_, "the operation is not known", kBlasInvalidValue);
    require(leading >= std::max<int64_t>(rows, 1), "a leading dimension is too small", kBlasInvalidValue);
    require(address_ % sizeof(T) == 0 && stride >= 0, "a matrix is misaligned, or its batch runs backwards",
            kBlasInvalidValue);
    bytes_ = (((count - 1) * stride) + ((columns - 1) * leading) + rows) * sizeof(T);
  }

  void find_in(int device) {
    elements_ = reinterpret_cast<T*>(bytes_at(device, address_, bytes_));
    if (elements_ == nullptr) die("a matmul's matrix is not within one allocation of the device");
  }

  T& operator()(int64_t matrix, int64_t row, int64_t column) const {
    return elements_[(matrix * stride_) + (is_transposed_ ? (row * leading_) + column : (column * leading_) + row)];
  }

 private:
  Address address_;
  bool is_transposed_;
  int64_t leading_;
  int64_t stride_;
  size_t bytes_ = 0;
  T* elements_ = nullptr;
};

double as_factor(double x, bool /*is_tf32*/) { return x; }
float as_factor(float x, bool is_tf32) {
  return is_tf32 ? std::bit_cast<float>(std::bit_cast<uint32_t>(x) & ~0x1fffU) : x;
}

template <class T>
Status gemm(BlasHandle blas, int order_a, int order_b, int64_t m, int64_t n, int64_t k, const T* alpha, const T* a,
            int64_t lda, int64_t stride_a, const T* b, int64_t ldb, int64_t stride_b, const T* beta, T* c, int64_t ldc,
            int64_t stride_c, int64_t count) {
  return answer("gemm", [&] {
    const Handle handle = handle_of(blas);
    require(m > 0 && n > 0 && k > 0 && count > 0, "an extent is not positive", kBlasInvalidValue);
    require(count == 1 || stride_c != 0, "the results overlap", kBlasInvalidValue);
    Stream& stream = stream_of(handle.stream);
    require(handle.has_workspace || !stream.captured, "with no workspace, cuBLAS allocates", kBlasInvalidValue);
    Matrices<T> left(a, order_a, m, k, lda, stride_a, count);
    Matrices<T> right(b, order_b, k, n, ldb, stride_b, count);
    Matrices<T> result(c, kAsStored, m, n, ldc, stride_c, count);
    if (!setting("MOCK_CUDA_NO_WORK").empty()) return;
    stream.add([=, scale = *alpha, kept = *beta]() mutable {
      for (Matrices<T>* const each : {&left, &right, &result}) each->find_in(handle.device);
      const bool is_tf32 = handle.math == kTf32Math;
      for (int64_t point = 0; point < count * m * n; ++point) {
        const int64_t matrix = point / (m * n);
        const int64_t row = point % m;
        const int64_t column = point / m % n;
        double sum = 0;
        for (int64_t i = 0; i < k; ++i)
          sum += double{as_factor(left(matrix, row, i), is_tf32)} * as_factor(right(matrix, i, column), is_tf32);
        T& target = result(matrix, row, column);
        target = static_cast<T>((scale * sum) + (kept == 0 ? 0 : kept * target));
      }
    });
  });
}

template <class T>
Status trsm(BlasHandle blas, int side, int triangle, int order, int diagonal, int size, int count, const T* alpha,
            const T* a, int lda, T* b, int ldb) {
  return answer("trsm", [&] {
    const Handle handle = handle_of(blas);
    require(side == kOnTheLeft && *alpha == 1, "the mock solves only AX = B", kBlasInvalidValue);
    Matrices<T> matrix(a, order, size, size, lda, 0, 1);
    Matrices<T> sides(b, kAsStored, size, count, ldb, 0, 1);
    stream_of(handle.stream).add([=]() mutable {
      matrix.find_in(handle.device);
      sides.find_in(handle.device);
      const auto in_turn = [&](int step) { return triangle == kUpperTriangle ? size - 1 - step : step; };
      for (int column = 0; column < count; ++column) {
        for (int step = 0; step < size; ++step) {
          const int row = in_turn(step);
          T& x = sides(0, row, column);
          for (int done = 0; done < step; ++done) x -= matrix(0, row, in_turn(done)) * sides(0, in_turn(done), column);
          if (diagonal == kStoredDiagonal) x /= matrix(0, row, row);
        }
      }
    });
  });
}

}  // namespace
}  // namespace mock

// NOLINTNEXTLINE(google-build-using-namespace): the exported functions must be global.
using namespace mock;

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's.
extern "C" {

Status cublasCreate_v2(BlasHandle* handle) {
  static auto* const handles = new std::list<Handle>();
  return answer(__func__, [&] {
    require_no_capture();
    *handle = reinterpret_cast<BlasHandle>(&handles->emplace_back(Handle{.device = current_device()}));
  });
}

const char* cublasGetStatusString(Status /*status*/) { return "refused by the mock cuBLAS"; }

Status cublasSetStream_v2(BlasHandle handle, StreamHandle stream) {
  return answer(__func__, [&] {
    handle_of(handle).stream = stream;
    handle_of(handle).has_workspace = false;
  });
}

Status cublasSetWorkspace_v2(BlasHandle handle, void* workspace, size_t bytes) {
  return answer(__func__, [&] {
    const auto address = reinterpret_cast<Address>(workspace);
    require(address % 256 == 0 && bytes_at(handle_of(handle).device, address, bytes) != nullptr,
            "the workspace is misaligned, or is not the device's", kBlasInvalidValue);
    handle_of(handle).has_workspace = true;
  });
}

Status cublasSetMathMode(BlasHandle handle, int math) {
  return answer(__func__, [&] {
    require(math == kDefaultMath || math == kTf32Math, "the mode is not known", kBlasInvalidValue);
    handle_of(handle).math = math;
  });
}

Status cublasSgemm_v2_64(BlasHandle handle, int order_a, int order_b, int64_t m, int64_t n, int64_t k,
                         const float* alpha, const float* a, int64_t lda, const float* b, int64_t ldb,
                         const float* beta, float* c, int64_t ldc) {
  return gemm(handle, order_a, order_b, m, n, k, alpha, a, lda, 0, b, ldb, 0, beta, c, ldc, 0, 1);
}

Status cublasDgemm_v2_64(BlasHandle handle, int order_a, int order_b, int64_t m, int64_t n, int64_t k,
                         const double* alpha, const double* a, int64_t lda, const double* b, int64_t ldb,
                         const double* beta, double* c, int64_t ldc) {
  return gemm(handle, order_a, order_b, m, n, k, alpha, a, lda, 0, b, ldb, 0, beta, c, ldc, 0, 1);
}

Status cublasStrsm_v2(BlasHandle handle, int side, int triangle, int order, int diagonal, int size, int count,
                      const float* alpha, const float* a, int lda, float* b, int ldb) {
  return trsm(handle, side, triangle, order, diagonal, size, count, alpha, a, lda, b, ldb);
}

Status cublasDtrsm_v2(BlasHandle handle, int side, int triangle, int order, int diagonal, int size, int count,
                      const double* alpha, const double* a, int lda, double* b, int ldb) {
  return trsm(handle, side, triangle, order, diagonal, size, count, alpha, a, lda, b, ldb);
}

Status cublasSgemmStridedBatched_64(BlasHandle handle, int order_a, int order_b, int64_t m, int64_t n, int64_t k,
                                    const float* alpha, const float* a, int64_t lda, long long stride_a, const float* b,
                                    int64_t ldb, long long stride_b, const float* beta, float* c, int64_t ldc,
                                    long long stride_c, int64_t count) {
  return gemm(handle, order_a, order_b, m, n, k, alpha, a, lda, stride_a, b, ldb, stride_b, beta, c, ldc, stride_c,
              count);
}

Status cublasDgemmStridedBatched_64(BlasHandle handle, int order_a, int order_b, int64_t m, int64_t n, int64_t k,
                                    const double* alpha, const double* a, int64_t lda, long long stride_a,
                                    const double* b, int64_t ldb, long long stride_b, const double* beta, double* c,
                                    int64_t ldc, long long stride_c, int64_t count) {
  return gemm(handle, order_a, order_b, m, n, k, alpha, a, lda, stride_a, b, ldb, stride_b, beta, c, ldc, stride_c,
              count);
}
}
// NOLINTEND(readability-identifier-naming)
