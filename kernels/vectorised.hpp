// Compiles plain C++ loops once for each instruction set, for the compiler to vectorise.
#pragma once

#include <array>
#include <type_traits>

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

// The instruction set that a body is being compiled for.
template <Isa kIsa>
struct CompiledFor {
  static constexpr int kVectorBytes = std::array{16, 32, 64}[static_cast<int>(kIsa)];

  template <class Body>
  static void run(const Body& body) {
    if constexpr (std::is_invocable_v<Body>) {
      body();
    } else {
      body(CompiledFor());
    }
  }
};

// Runs `body`, with all that it calls inlined and compiled for `isa`. It takes no argument, or else a CompiledFor.
// An always_inline function in between stops GCC from inlining the callees that have a target attribute.
template <class Body>
void run_vectorised([[maybe_unused]] Isa isa, const Body& body) {
  struct Code {
    [[gnu::flatten]] static void portable(const Body& body) { CompiledFor<Isa::portable>::run(body); }
#if defined(__x86_64__)
    [[WEFT_AVX2, gnu::flatten]] static void avx2(const Body& body) { CompiledFor<Isa::avx2>::run(body); }
    [[WEFT_AVX512, gnu::flatten]] static void avx512(const Body& body) { CompiledFor<Isa::avx512>::run(body); }
#endif
  };
#if defined(__x86_64__)
  if (isa == Isa::avx512) return Code::avx512(body);
  if (isa == Isa::avx2) return Code::avx2(body);
#endif
  Code::portable(body);
}

}  // namespace weft::kernels
