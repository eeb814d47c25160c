#include "kernels/lapack.hpp"

#include <algorithm>
#include <limits>
#include <type_traits>
#include <vector>

#include "kernels/shared_library.hpp"

namespace weft::kernels {
namespace {

// LAPACKE's `_work` forms pass a NaN on, where the others would refuse it.
template <class T>
class Lapacke final : public HostLapack<T> {
 public:
  Lapacke() {
    const SharedLibrary library({"liblapacke.so.3"});
    WEFT_CHECK(library.exists(),
               "linear algebra needs liblapacke.so.3; on Debian, install liblapacke and libopenblas0");
    const auto find = [&](const char* name, auto& function) {
      library.find(str("LAPACKE_", std::is_same_v<T, float> ? 's' : 'd', name), function);
    };
    find("getrf_work", getrf_);
    find("getrs_work", getrs_);
    find("potrf_work", potrf_);
    find("trtrs_work", trtrs_);
    find("geqrf_work", geqrf_);
    find("orgqr_work", orgqr_);
    find("gesdd", gesdd_);
    find("syevd", syevd_);
    find("geev", geev_);
  }

  void copy(const T* source, int64_t count, T* target) override { std::copy_n(source, count, target); }

  void getrf(int rows, int columns, T* a, int32_t* pivots, int32_t* status) override {
    *status = getrf_(kColumnMajor, rows, columns, a, rows, pivots);
  }

  void getrs(bool transposes, int size, int count, const T* factors, const int32_t* pivots, T* b) override {
    getrs_(kColumnMajor, transposes ? 'T' : 'N', size, count, factors, size, pivots, b, size);
  }

  void potrf(int size, T* a, int32_t* status) override { *status = potrf_(kColumnMajor, 'L', size, a, size); }

  // LAPACKE has no trsm, and its trtrs stops at a zero on the diagonal.
  void trsm(bool is_upper, bool has_unit_diagonal, int size, int count, const T* a, T* b) override {
    if (trtrs_(kColumnMajor, is_upper ? 'U' : 'L', 'N', has_unit_diagonal ? 'U' : 'N', size, count, a, size, b, size) !=
        0)
      std::fill_n(b, int64_t{size} * count, std::numeric_limits<T>::quiet_NaN());
  }

  void geqrf(int rows, int columns, T* a, T* scales) override {
    std::vector<T> work = workspace(columns);
    geqrf_(kColumnMajor, rows, columns, a, rows, scales, work.data(), static_cast<int>(work.size()));
  }

  void orgqr(int rows, int columns, int reflections, T* a, const T* scales) override {
    std::vector<T> work = workspace(columns);
    orgqr_(kColumnMajor, rows, columns, reflections, a, rows, scales, work.data(), static_cast<int>(work.size()));
  }

  void gesvd(char job, int rows, int columns, T* a, T* values, T* u, T* vt, int32_t* status) override {
    const int vt_rows = job == 'A' ? columns : std::min(rows, columns);
    *status = gesdd_(kColumnMajor, job, rows, columns, a, rows, values, u, rows, vt, vt_rows);
  }

  void syevd(bool has_vectors, int size, T* a, T* values, int32_t* status) override {
    *status = syevd_(kColumnMajor, has_vectors ? 'V' : 'N', 'L', size, a, size, values);
  }

  void geev(int size, T* a, T* real_parts, T* imaginary_parts, T* vectors, int32_t* status) override {
    *status = geev_(kColumnMajor, 'N', 'V', size, a, size, real_parts, imaginary_parts, nullptr, 1, vectors, size);
  }

 private:
  static constexpr int kColumnMajor = 102;

  // Enough for the blocked algorithms.
  static std::vector<T> workspace(int columns) {
    constexpr int64_t kBlock = 32;
    return std::vector<T>(std::min<int64_t>(kBlock * columns, std::numeric_limits<int>::max()));
  }

  int (*getrf_)(int, int, int, T*, int, int32_t*) = nullptr;
  int (*getrs_)(int, char, int, int, const T*, int, const int32_t*, T*, int) = nullptr;
  int (*potrf_)(int, char, int, T*, int) = nullptr;
  int (*trtrs_)(int, char, char, char, int, int, const T*, int, T*, int) = nullptr;
  int (*geqrf_)(int, int, int, T*, int, T*, T*, int) = nullptr;
  int (*orgqr_)(int, int, int, int, T*, int, const T*, T*, int) = nullptr;
  int (*gesdd_)(int, char, int, int, T*, int, T*, T*, int, T*, int) = nullptr;
  int (*syevd_)(int, char, char, int, T*, int, T*) = nullptr;
  int (*geev_)(int, char, char, int, T*, int, T*, T*, T*, int, T*, int) = nullptr;
};

}  // namespace

template <class T>
HostLapack<T>& host_lapack() {
  static auto* const routines = new Lapacke<T>();
  return *routines;
}

template HostLapack<float>& host_lapack();
template HostLapack<double>& host_lapack();

}  // namespace weft::kernels
