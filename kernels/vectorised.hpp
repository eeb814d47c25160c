// Compiles plain C++ loops once for each instruction set, for the compiler to vectorise.
#pragma once

#include "kernels/isa.hpp"

// The library is built for the baseline instruction set, so a function that uses more has one of these attributes.
#define WEFT_AVX2 gnu::target("avx2,fma,f16c,popcnt")
#define WEFT_AVX512 gnu::target("avx512f,avx512dq,avx512bw,avx512vl,fma,f16c,popcnt")

namespace weft::kernels {

template <class T, int kLanes>
struct Vectors {
  using Vector [[gnu::vector_size(kLanes * sizeof(T))]] = T;
  // For loads and stores at any element's address.
  using Unaligned [[gnu::vector_size(kLanes * sizeof(T)), gnu::aligned(sizeof(T)), gnu::may_alias]] = T;
};

// Runs `body`, with all that it calls inlined and compiled for `isa`. It must compute the same on each.
template <class Body>
void run_vectorised([[maybe_unused]] Isa isa, const Body& body) {
#if defined(__x86_64__)
  struct Code {
    [[WEFT_AVX2, gnu::flatten]] static void avx2(const Body& body) { body(); }
    [[WEFT_AVX512, gnu::flatten]] static void avx512(const Body& body) { body(); }
  };
  if (isa == Isa::avx512) return Code::avx512(body);
  if (isa == Isa::avx2) return Code::avx2(body);
#endif
  body();
}

}  // namespace weft::kernels
