// libcublas: column-major triangular solves, with the reference BLAS's checks on their arguments.
#include <list>

#include "tests/cuda/mock/exports.hpp"

namespace mock {
namespace {

constexpr Status kBlasInvalidValue = 7;

struct Handle {
  int device = 0;
  StreamHandle stream = nullptr;
};

Handle& handle_of(BlasHandle handle) {
  Handle& found = *reinterpret_cast<Handle*>(handle);
  require(found.device == current_device(), "the handle is not the current context's", kBlasInvalidValue);
  return found;
}

template <class T>
Status trsm(BlasHandle blas, int side, int triangle, int order, int diagonal, int size, int count, const T* alpha,
            const T* a, int lda, T* b, int ldb) {
  return answer("trsm", [&] {
    const Handle handle = handle_of(blas);
    require(side == kOnTheLeft && order == kAsStored && *alpha == 1, "the mock solves only AX = B", kBlasInvalidValue);
    require(std::min(lda, ldb) >= std::max(size, 1), "a leading dimension is too small", kBlasInvalidValue);
    stream_of(handle.stream).add([=] {
      const T* const matrix = elements_at(handle.device, a, (int64_t{size - 1} * lda) + size);
      T* const sides = elements_at(handle.device, b, (int64_t{count - 1} * ldb) + size);
      const auto in_turn = [&](int step) { return triangle == kUpperTriangle ? size - 1 - step : step; };
      for (int column = 0; column < count; ++column) {
        for (int step = 0; step < size; ++step) {
          const int row = in_turn(step);
          T& x = sides[(column * ldb) + row];
          for (int done = 0; done < step; ++done)
            x -= matrix[(in_turn(done) * lda) + row] * sides[(column * ldb) + in_turn(done)];
          if (diagonal == kStoredDiagonal) x /= matrix[(row * lda) + row];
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
  return answer(__func__, [&] { handle_of(handle).stream = stream; });
}

Status cublasStrsm_v2(BlasHandle handle, int side, int triangle, int order, int diagonal, int size, int count,
                      const float* alpha, const float* a, int lda, float* b, int ldb) {
  return trsm(handle, side, triangle, order, diagonal, size, count, alpha, a, lda, b, ldb);
}

Status cublasDtrsm_v2(BlasHandle handle, int side, int triangle, int order, int diagonal, int size, int count,
                      const double* alpha, const double* a, int lda, double* b, int ldb) {
  return trsm(handle, side, triangle, order, diagonal, size, count, alpha, a, lda, b, ldb);
}
}
// NOLINTEND(readability-identifier-naming)
