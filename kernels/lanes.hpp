// One vector register of each instruction set, for hand-written loops that widen elements as they load them.
// Vectors are passed by reference, since a caller that is not compiled for the instruction set would pass them in
// another way.
#pragma once

#include <cstdint>
#include <cstring>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#include "kernels/element.hpp"
#include "kernels/isa.hpp"
#include "kernels/vectorised.hpp"

namespace weft::kernels {

template <class T, int kBytes, int kRegisterCount>
struct LanesOf {
  static constexpr int64_t kCount = kBytes / sizeof(T);
  static constexpr int kRegisters = kRegisterCount;
  using Vector = typename Vectors<T, kCount>::Vector;
};

template <class T>
struct PortableLanes : LanesOf<T, 16, 16> {
  using Vector = typename PortableLanes::LanesOf::Vector;

  template <class Stored>
  static void load(const Stored* from, Vector& to) {
    to = Vector{};
    for (int64_t lane = 0; lane < PortableLanes::kCount; ++lane) to[lane] = static_cast<T>(from[lane]);
  }
  static void broadcast(T from, Vector& to) { to = from - Vector{}; }
  static void add_product(const Vector& a, const Vector& b, Vector& sum) { sum += a * b; }
};

#if defined(__x86_64__)
// NOLINTBEGIN(portability-simd-intrinsics): GCC makes poor code of a widening that is written with its own vectors.
template <class T>
struct Avx2Lanes : LanesOf<T, 32, 16> {
  using Vector = typename Avx2Lanes::LanesOf::Vector;

  template <class Stored>
  [[WEFT_AVX2]] static void load(const Stored* from, Vector& to) {
    const auto* const packed = reinterpret_cast<const __m128i*>(from);
    if constexpr (std::is_same_v<Stored, BFloat16>) {
      to = _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu16_epi32(_mm_loadu_si128(packed)), 16));
    } else if constexpr (std::is_same_v<Stored, Float16>) {
      to = _mm256_cvtph_ps(_mm_loadu_si128(packed));
    } else if constexpr (std::is_same_v<Stored, int8_t>) {
      to = _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_loadl_epi64(packed)));
    } else {
      std::memcpy(&to, from, sizeof to);
    }
  }
  [[WEFT_AVX2]] static void broadcast(T from, Vector& to) { to = from - Vector{}; }
  [[WEFT_AVX2]] static void add_product(const Vector& a, const Vector& b, Vector& sum) {
    if constexpr (std::is_same_v<T, float>) {
      sum = _mm256_fmadd_ps(a, b, sum);
    } else {
      sum = _mm256_fmadd_pd(a, b, sum);
    }
  }
};

template <class T>
struct Avx512Lanes : LanesOf<T, 64, 32> {
  using Vector = typename Avx512Lanes::LanesOf::Vector;

  // The masks are full. Without them, GCC 12 warns of an uninitialized vector in its own header.
  template <class Stored>
  [[WEFT_AVX512]] static void load(const Stored* from, Vector& to) {
    constexpr __mmask16 kAll = 0xffff;
    if constexpr (std::is_same_v<Stored, BFloat16>) {
      to = _mm512_castsi512_ps(
          _mm512_maskz_slli_epi32(kAll, _mm512_maskz_cvtepu16_epi32(kAll, _mm256_loadu_epi16(from)), 16));
    } else if constexpr (std::is_same_v<Stored, Float16>) {
      to = _mm512_maskz_cvtph_ps(kAll, _mm256_loadu_epi16(from));
    } else if constexpr (std::is_same_v<Stored, int8_t>) {
      to = _mm512_maskz_cvtepi32_ps(kAll, _mm512_maskz_cvtepi8_epi32(kAll, _mm_loadu_epi8(from)));
    } else {
      std::memcpy(&to, from, sizeof to);
    }
  }
  [[WEFT_AVX512]] static void broadcast(T from, Vector& to) { to = from - Vector{}; }
  [[WEFT_AVX512]] static void add_product(const Vector& a, const Vector& b, Vector& sum) {
    if constexpr (std::is_same_v<T, float>) {
      sum = _mm512_fmadd_ps(a, b, sum);
    } else {
      sum = _mm512_fmadd_pd(a, b, sum);
    }
  }
};
// NOLINTEND(portability-simd-intrinsics)
#endif

// run_vectorised(), for a body that takes the Lanes of T.
template <class T, class Body>
void with_lanes(Isa isa, const Body& body) {
  run_vectorised(isa, [&]<Isa kIsa>(CompiledFor<kIsa>) {
    if constexpr (kIsa == Isa::portable) body(PortableLanes<T>());
#if defined(__x86_64__)
    if constexpr (kIsa == Isa::avx2) body(Avx2Lanes<T>());
    if constexpr (kIsa == Isa::avx512) body(Avx512Lanes<T>());
#endif
  });
}

}  // namespace weft::kernels
