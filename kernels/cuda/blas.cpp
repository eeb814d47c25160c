#include "kernels/cuda/blas.hpp"

#include <tuple>

#include "weft/error.hpp"

namespace weft::kernels::cuda {
namespace {

void check_blas(Status status, std::string_view action) {
  WEFT_CHECK(status == 0, "cuBLAS: cannot ", action, ": ", cublas().error_string(status));
}

// A device's cuBLAS handle. Holding the device's Stream is what locks it.
struct Blas {
  explicit Blas(int device) {
    const Stream stream(device);
    check_blas(cublas().create(&handle), "start");
    check_blas(cublas().set_stream(handle, stream.handle()), "set the stream");
  }

  BlasHandle handle = nullptr;
};

}  // namespace

template <class T>
void solve_triangular(Stream& stream, bool is_upper, bool has_unit_diagonal, int size, int count, const T* a, T* b) {
  BlasHandle handle = per_device<Blas>(stream.device()).handle;
  const auto trsm = std::get<TrsmSignature<T>*>(std::tuple(cublas().float_trsm, cublas().double_trsm));
  const T one = 1;
  check_blas(trsm(handle, kOnTheLeft, is_upper ? kUpperTriangle : kLowerTriangle, kAsStored,
                  has_unit_diagonal ? kUnitDiagonal : kStoredDiagonal, size, count, &one, a, size, b, size),
             "solve a triangular system");
}

template void solve_triangular(Stream&, bool, bool, int, int, const float*, float*);
template void solve_triangular(Stream&, bool, bool, int, int, const double*, double*);

}  // namespace weft::kernels::cuda
