// libcusolver: dense factorizations, by the host's LAPACK.
#include <cmath>
#include <list>

#include "kernels/lapack.hpp"
#include "tests/cuda/mock/exports.hpp"

namespace mock {
namespace {

using weft::kernels::host_lapack;

constexpr Status kSolverInvalidValue = 3;

struct Solver {
  template <class T>
  T* at(T* start, int rows, int columns = 1) const {
    return elements_at(device, start, int64_t{rows} * columns);
  }

  // Each routine asks for a workspace of `rows` elements, and spoils it.
  template <class T>
  void use_workspace(T* start, int rows) const {
    std::fill_n(at(start, rows), rows, NAN);
  }

  int device = 0;
  StreamHandle stream = nullptr;
};

Solver& solver_of(SolverHandle handle) {
  Solver& found = *reinterpret_cast<Solver*>(handle);
  require(found.device == current_device(), "the handle is not the current context's", kSolverInvalidValue);
  return found;
}

Status give_length(SolverHandle handle, int rows, int* length) {
  return answer("bufferSize", [&] {
    solver_of(handle);
    *length = rows;
  });
}

// Besides what cuSOLVER demands, `is_valid` asks for dense matrices and lower triangles, which are all the mock takes.
Status queue(SolverHandle handle, const char* routine, bool is_valid, const std::function<void(const Solver&)>& work) {
  return answer(routine, [&] {
    require_no_capture();
    require(is_valid, "a size, a leading dimension, a job or the workspace's length is wrong", kSolverInvalidValue);
    stream_of(solver_of(handle).stream).add([work, solver = solver_of(handle)] { work(solver); });
  });
}

template <class T>
Status getrf(SolverHandle handle, int m, int n, T* a, int lda, T* work, int* pivots, int* status) {
  return queue(handle, __func__, lda == m, [=](const Solver& on) {
    on.use_workspace(work, m);
    host_lapack<T>().getrf(m, n, on.at(a, m, n), on.at(pivots, std::min(m, n)), on.at(status, 1));
  });
}

template <class T>
Status getrs(SolverHandle handle, int order, int n, int count, const T* a, int lda, const int* pivots, T* b, int ldb,
             int* status) {
  return queue(handle, __func__, lda == n && ldb == n, [=](const Solver& on) {
    host_lapack<T>().getrs(order == kTransposed, n, count, on.at(a, n, n), on.at(pivots, n), on.at(b, n, count));
    *on.at(status, 1) = 0;
  });
}

template <class T>
Status potrf(SolverHandle handle, int triangle, int n, T* a, int lda, T* work, int length, int* status) {
  return queue(handle, __func__, triangle == kLowerTriangle && lda == n && length >= n, [=](const Solver& on) {
    on.use_workspace(work, n);
    host_lapack<T>().potrf(n, on.at(a, n, n), on.at(status, 1));
  });
}

template <class T>
Status geqrf(SolverHandle handle, int m, int n, T* a, int lda, T* scales, T* work, int length, int* status) {
  return queue(handle, __func__, lda == m && length >= m, [=](const Solver& on) {
    on.use_workspace(work, m);
    host_lapack<T>().geqrf(m, n, on.at(a, m, n), on.at(scales, std::min(m, n)));
    *on.at(status, 1) = 0;
  });
}

template <class T>
Status orgqr(SolverHandle handle, int m, int n, int k, T* a, int lda, const T* scales, T* work, int length,
             int* status) {
  return queue(handle, __func__, m >= n && n >= k && lda == m && length >= m, [=](const Solver& on) {
    on.use_workspace(work, m);
    host_lapack<T>().orgqr(m, n, k, on.at(a, m, n), on.at(scales, k));
    *on.at(status, 1) = 0;
  });
}

template <class T>
Status gesvd(SolverHandle handle, signed char job, signed char right_job, int m, int n, T* a, int lda, T* values, T* u,
             int ldu, T* vt, int ldvt, T* work, int length, int* status) {
  const bool is_valid = m >= n && job == right_job && lda == m && ldu == m && ldvt == n && length >= m;
  return queue(handle, __func__, is_valid, [=](const Solver& on) {
    on.use_workspace(work, m);
    host_lapack<T>().gesvd(job, m, n, on.at(a, m, n), on.at(values, n),
                           job == 'N' ? nullptr : on.at(u, m, job == 'A' ? m : n),
                           job == 'N' ? nullptr : on.at(vt, n, n), on.at(status, 1));
  });
}

template <class T>
Status syevd(SolverHandle handle, int job, int triangle, int n, T* a, int lda, T* values, T* work, int length,
             int* status) {
  return queue(handle, __func__, triangle == kLowerTriangle && lda == n && length >= n, [=](const Solver& on) {
    on.use_workspace(work, n);
    host_lapack<T>().syevd(job == kWithVectors, n, on.at(a, n, n), on.at(values, n), on.at(status, 1));
  });
}

}  // namespace
}  // namespace mock

// NOLINTNEXTLINE(google-build-using-namespace): the exported functions must be global.
using namespace mock;

// NOLINTBEGIN(readability-identifier-naming, readability-named-parameter, bugprone-macro-parentheses): the names are
// NVIDIA's, and `T` is a type.
#define MOCK_CUSOLVER_ROUTINES(T, L)                                                                                  \
  Status cusolverDn##L##getrf_bufferSize(SolverHandle h, int m, int, T*, int, int* length) {                          \
    return give_length(h, m, length);                                                                                 \
  }                                                                                                                   \
  Status cusolverDn##L##potrf_bufferSize(SolverHandle h, int, int n, T*, int, int* length) {                          \
    return give_length(h, n, length);                                                                                 \
  }                                                                                                                   \
  Status cusolverDn##L##geqrf_bufferSize(SolverHandle h, int m, int, T*, int, int* length) {                          \
    return give_length(h, m, length);                                                                                 \
  }                                                                                                                   \
  Status cusolverDn##L##orgqr_bufferSize(SolverHandle h, int m, int, int, const T*, int, const T*, int* length) {     \
    return give_length(h, m, length);                                                                                 \
  }                                                                                                                   \
  Status cusolverDn##L##gesvd_bufferSize(SolverHandle h, int m, int, int* length) {                                   \
    return give_length(h, m, length);                                                                                 \
  }                                                                                                                   \
  Status cusolverDn##L##syevd_bufferSize(SolverHandle h, int, int, int n, const T*, int, const T*, int* length) {     \
    return give_length(h, n, length);                                                                                 \
  }                                                                                                                   \
  Status cusolverDn##L##getrf(SolverHandle h, int m, int n, T* a, int lda, T* work, int* pivots, int* status) {       \
    return getrf(h, m, n, a, lda, work, pivots, status);                                                              \
  }                                                                                                                   \
  Status cusolverDn##L##getrs(SolverHandle h, int order, int n, int count, const T* a, int lda, const int* pivots,    \
                              T* b, int ldb, int* status) {                                                           \
    return getrs(h, order, n, count, a, lda, pivots, b, ldb, status);                                                 \
  }                                                                                                                   \
  Status cusolverDn##L##potrf(SolverHandle h, int triangle, int n, T* a, int lda, T* work, int length, int* status) { \
    return potrf(h, triangle, n, a, lda, work, length, status);                                                       \
  }                                                                                                                   \
  Status cusolverDn##L##geqrf(SolverHandle h, int m, int n, T* a, int lda, T* scales, T* work, int length,            \
                              int* status) {                                                                          \
    return geqrf(h, m, n, a, lda, scales, work, length, status);                                                      \
  }                                                                                                                   \
  Status cusolverDn##L##orgqr(SolverHandle h, int m, int n, int k, T* a, int lda, const T* scales, T* work,           \
                              int length, int* status) {                                                              \
    return orgqr(h, m, n, k, a, lda, scales, work, length, status);                                                   \
  }                                                                                                                   \
  Status cusolverDn##L##gesvd(SolverHandle h, signed char job, signed char right_job, int m, int n, T* a, int lda,    \
                              T* values, T* u, int ldu, T* vt, int ldvt, T* work, int length, T*, int* status) {      \
    return gesvd(h, job, right_job, m, n, a, lda, values, u, ldu, vt, ldvt, work, length, status);                    \
  }                                                                                                                   \
  Status cusolverDn##L##syevd(SolverHandle h, int job, int triangle, int n, T* a, int lda, T* values, T* work,        \
                              int length, int* status) {                                                              \
    return syevd(h, job, triangle, n, a, lda, values, work, length, status);                                          \
  }

extern "C" {

Status cusolverDnCreate(SolverHandle* handle) {
  static auto* const solvers = new std::list<Solver>();
  return answer(__func__, [&] {
    require_no_capture();
    *handle = reinterpret_cast<SolverHandle>(&solvers->emplace_back(Solver{.device = current_device()}));
  });
}

Status cusolverDnSetStream(SolverHandle handle, StreamHandle stream) {
  return answer(__func__, [&] { solver_of(handle).stream = stream; });
}

MOCK_CUSOLVER_ROUTINES(float, S)
MOCK_CUSOLVER_ROUTINES(double, D)
}
// NOLINTEND(readability-identifier-naming, readability-named-parameter, bugprone-macro-parentheses)
