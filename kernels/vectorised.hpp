// Compiles plain C++ loops once for each instruction set, for the compiler to vectorise.
#pragma once

#include "kernels/isa.hpp"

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
    [[gnu::target("avx2"), gnu::flatten]] static void avx2(const Body& body) { body(); }
    [[gnu::target("avx512f,avx512dq,avx512bw,avx512vl"), gnu::flatten]] static void avx512(const Body& body) { body(); }
  };
  if (isa == Isa::avx512) return Code::avx512(body);
  if (isa == Isa::avx2) return Code::avx2(body);
#endif
  body();
}

}  // namespace weft::kernels
