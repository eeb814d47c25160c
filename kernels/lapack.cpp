#include "kernels/lapack.hpp"

#include <dlfcn.h>

#include <string>
#include <type_traits>

#include "weft/error.hpp"

namespace weft::kernels {

template <class T>
const Lapack<T>& Lapack<T>::get() {
  static const Lapack routines = [] {
    // Never closed, since static tensors may be evaluated during exit.
    void* const library = dlopen("liblapacke.so.3", RTLD_LAZY | RTLD_LOCAL);
    WEFT_CHECK(library != nullptr,
               "linear algebra needs liblapacke.so.3; on Debian, install liblapacke and libopenblas0");
    const auto find = [&]<class Function>(const char* name, Function*& function) {
      const std::string symbol = str("LAPACKE_", std::is_same_v<T, float> ? 's' : 'd', name);
      function = reinterpret_cast<Function*>(dlsym(library, symbol.c_str()));
      WEFT_CHECK(function != nullptr, "liblapacke.so.3 lacks ", symbol);
    };
    Lapack found{};
    find("getrf_work", found.getrf);
    find("getrs_work", found.getrs);
    find("potrf_work", found.potrf);
    find("trtrs_work", found.trtrs);
    find("geqrf", found.geqrf);
    find("orgqr", found.orgqr);
    find("gesdd", found.gesdd);
    find("syevd", found.syevd);
    return found;
  }();
  return routines;
}

template struct Lapack<float>;
template struct Lapack<double>;

}  // namespace weft::kernels
