#include "kernels/cuda/solver.hpp"

#include <algorithm>
#include <type_traits>

#include "kernels/cuda/blas.hpp"
#include "kernels/cuda/memory.hpp"
#include "weft/error.hpp"

namespace weft::kernels::cuda {
namespace {

void check_solver(Status status, std::string_view routine) {
  WEFT_CHECK(status == 0, "cuSOLVER: ", routine, " failed with status ", status);
}

// A device's cuSOLVER handle. Holding the device's Stream is what locks it.
struct SolverContext {
  explicit SolverContext(int device) {
    const Stream stream(device);
    check_solver(cusolver().create(&handle), "cusolverDnCreate");
    check_solver(cusolver().set_stream(handle, stream.handle()), "cusolverDnSetStream");
  }

  SolverHandle handle = nullptr;
};

template <class T>
auto for_elements(auto of_floats, auto of_doubles) {
  if constexpr (std::is_same_v<T, float>) {
    return of_floats;
  } else {
    return of_doubles;
  }
}

#define WEFT_SOLVE(routine, ...) \
  check_solver(for_elements<T>(cusolver().float_##routine, cusolver().double_##routine)(handle_, __VA_ARGS__), #routine)

template <class T>
class DeviceLapack final : public Lapack<T> {
 public:
  explicit DeviceLapack(int device)
      : stream_(device), handle_(per_device<SolverContext>(device).handle), unread_(allocate(device, sizeof(int))) {}

  void copy(const T* source, int64_t count, T* target) override {
    stream_.copy(address_of(target), address_of(source), count * int64_t{sizeof(T)});
  }

  void getrf(int rows, int columns, T* a, int32_t* pivots, int32_t* status) override {
    WEFT_SOLVE(getrf_size, rows, columns, a, rows, &length_);
    WEFT_SOLVE(getrf, rows, columns, a, rows, workspace(), pivots, status);
  }

  void getrs(bool transposes, int size, int count, const T* factors, const int32_t* pivots, T* b) override {
    WEFT_SOLVE(getrs, transposes ? kTransposed : kAsStored, size, count, factors, size, pivots, b, size,
               unread_status());
  }

  void potrf(int size, T* a, int32_t* status) override {
    WEFT_SOLVE(potrf_size, kLowerTriangle, size, a, size, &length_);
    WEFT_SOLVE(potrf, kLowerTriangle, size, a, size, workspace(), length_, status);
  }

  void trsm(bool is_upper, bool has_unit_diagonal, int size, int count, const T* a, T* b) override {
    solve_triangular(stream_, is_upper, has_unit_diagonal, size, count, a, b);
  }

  void geqrf(int rows, int columns, T* a, T* scales) override {
    WEFT_SOLVE(geqrf_size, rows, columns, a, rows, &length_);
    WEFT_SOLVE(geqrf, rows, columns, a, rows, scales, workspace(), length_, unread_status());
  }

  void orgqr(int rows, int columns, int reflections, T* a, const T* scales) override {
    WEFT_SOLVE(orgqr_size, rows, columns, reflections, a, rows, scales, &length_);
    WEFT_SOLVE(orgqr, rows, columns, reflections, a, rows, scales, workspace(), length_, unread_status());
  }

  void gesvd(char job, int rows, int columns, T* a, T* values, T* u, T* vt, int32_t* status) override {
    WEFT_SOLVE(gesvd_size, rows, columns, &length_);
    WEFT_SOLVE(gesvd, job, job, rows, columns, a, rows, values, u, rows, vt, columns, workspace(), length_, nullptr,
               status);
  }

  void syevd(bool has_vectors, int size, T* a, T* values, int32_t* status) override {
    const int job = has_vectors ? kWithVectors : kValuesAlone;
    WEFT_SOLVE(syevd_size, job, kLowerTriangle, size, a, size, values, &length_);
    WEFT_SOLVE(syevd, job, kLowerTriangle, size, a, size, values, workspace(), length_, status);
  }

 private:
  T* workspace() {
    workspace_ = allocate(stream_.device(), std::max(length_, 1) * int64_t{sizeof(T)});
    return reinterpret_cast<T*>(workspace_.get());
  }

  // For the routines whose status can only name a bad argument, which their result reports too.
  int* unread_status() const { return reinterpret_cast<int*>(unread_.get()); }

  Stream stream_;
  SolverHandle handle_;
  std::shared_ptr<std::byte> unread_;
  int length_ = 0;  // Of the workspace that the next routine needs.
  std::shared_ptr<std::byte> workspace_;
};

#undef WEFT_SOLVE

}  // namespace

template <class T>
std::unique_ptr<Lapack<T>> device_lapack(int device) {
  return std::make_unique<DeviceLapack<T>>(device);
}

template std::unique_ptr<Lapack<float>> device_lapack(int);
template std::unique_ptr<Lapack<double>> device_lapack(int);

}  // namespace weft::kernels::cuda
