#include "kernels/compaction_vector.hpp"
#include "kernels/vectorised.hpp"

#include <array>
#include <bit>
#include <cstring>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace weft::kernels {
namespace {

template <class T>
T load_bytes(const void* address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

template <class T>
void store_bytes(void* address, const T& value) {
  std::memcpy(address, &value, sizeof value);
}

// Each of these classes moves `kRows` rows without a branch, and returns how many of them the mask selects. It may
// touch `kRows` rows on either side.
template <class Row>
struct Portable {
  static constexpr int64_t kRowBytes = sizeof(Row);
  static constexpr int64_t kRows = 8;

  template <Movement kMovement>
  static int64_t move(const uint8_t* mask, const std::byte* from, std::byte* to) {
    int64_t count = 0;
#pragma GCC unroll 8
    for (int64_t row = 0; row < kRows; ++row) {
      if constexpr (kMovement == Movement::spread) {
        const uint8_t selected = mask[row];
        store_bytes(to + (row * kRowBytes), static_cast<Row>(load_bytes<Row>(from + (count * kRowBytes)) * selected));
        count += selected;
      } else {
        store_bytes(to + (count * kRowBytes), load_bytes<Row>(from + (row * kRowBytes)));
        count += mask[row];
      }
    }
    return count;
  }

  static int64_t positions(const uint8_t* mask, int64_t first, std::byte* packed) {
    int64_t count = 0;
#pragma GCC unroll 8
    for (int64_t row = 0; row < kRows; ++row) {
      store_bytes(packed + (count * kRowBytes), first + row);
      count += mask[row];
    }
    return count;
  }
};

template <Movement kMovement, class Lanes>
RowRange move_with(const RowRange& range) {
  auto [mask, from, to, row, end_row, packed_row, end_packed_row] = range;
  constexpr int64_t kBytes = Lanes::kRowBytes;
  for (; row + Lanes::kRows <= end_row && packed_row + Lanes::kRows <= end_packed_row; row += Lanes::kRows) {
    if constexpr (kMovement == Movement::compact) {
      packed_row += Lanes::template move<kMovement>(mask + row, from + (row * kBytes), to + (packed_row * kBytes));
    } else if constexpr (kMovement == Movement::positions) {
      packed_row += Lanes::positions(mask + row, row, to + (packed_row * kBytes));
    } else {
      packed_row += Lanes::template move<kMovement>(mask + row, from + (packed_row * kBytes), to + (row * kBytes));
    }
  }
  return {mask, from, to, row, end_row, packed_row, end_packed_row};
}

#if defined(__x86_64__)

// For each choice of eight lanes, the lane that each lane of the result comes from. A negative one stands for zero.
using Permutations = std::array<std::array<int8_t, 8>, 256>;

constexpr Permutations permutations(Movement movement) {
  Permutations table{};
  for (size_t bits = 0; bits < table.size(); ++bits) {
    table[bits].fill(INT8_MIN);
    int8_t packed_lane = 0;
    for (int8_t lane = 0; lane < 8; ++lane) {
      if (((bits >> lane) & 1) == 0) continue;
      if (movement == Movement::spread) {
        table[bits][lane] = packed_lane;
      } else {
        table[bits][packed_lane] = lane;
      }
      ++packed_lane;
    }
  }
  return table;
}

constexpr Permutations kCompacting = permutations(Movement::compact);
constexpr Permutations kSpreading = permutations(Movement::spread);

// A row of eight bytes takes two of the eight lanes.
template <class Row>
struct Avx2 {
  static constexpr int64_t kRowBytes = sizeof(Row);
  static constexpr int kLanesPerRow = kRowBytes == 8 ? 2 : 1;
  static constexpr int64_t kRows = 8 / kLanesPerRow;

  // The multiplication gathers each byte's low bit into the top byte, one bit for each lane.
  static uint64_t lanes_of(const uint8_t* mask) {
    if constexpr (kLanesPerRow == 2) return (load_bytes<uint32_t>(mask) * 0x030c30c0U) >> 24;
    return (load_bytes<uint64_t>(mask) * 0x0102040810204080U) >> 56;
  }

  template <Movement kMovement>
  [[WEFT_AVX2]] static int64_t move(const uint8_t* mask, const std::byte* from, std::byte* to) {
    const uint64_t lanes = lanes_of(mask);
    const __m128i order = _mm_loadu_si64((kMovement == Movement::spread ? kSpreading : kCompacting)[lanes].data());
    if constexpr (kRowBytes == 1) {
      _mm_storeu_si64(to, _mm_shuffle_epi8(_mm_loadu_si64(from), order));
    } else if constexpr (kRowBytes == 2) {
      const __m128i doubled = _mm_adds_epu8(order, order);
      const __m128i bytes = _mm_unpacklo_epi8(doubled, _mm_or_si128(doubled, _mm_set1_epi8(1)));
      store_bytes(to, _mm_shuffle_epi8(load_bytes<__m128i>(from), bytes));
    } else {
      const __m256i sources = _mm256_cvtepi8_epi32(order);
      __m256i rows = _mm256_permutevar8x32_epi32(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(from)), sources);
      if constexpr (kMovement == Movement::spread) rows = _mm256_andnot_si256(_mm256_srai_epi32(sources, 31), rows);
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), rows);
    }
    return std::popcount(lanes) / kLanesPerRow;
  }

  [[WEFT_AVX2]] static int64_t positions(const uint8_t* mask, int64_t first, std::byte* packed) {
    const __m256i numbers = _mm256_add_epi64(_mm256_set1_epi64x(first), _mm256_setr_epi64x(0, 1, 2, 3));
    return move<Movement::compact>(mask, reinterpret_cast<const std::byte*>(&numbers), packed);
  }
};

// Rows move between registers, since the forms of these instructions that go to memory are slow on some processors.
// Rows of one and two bytes are widened to four, which needs no VBMI2.
template <class Row>
struct Avx512 {
  static constexpr int64_t kRowBytes = sizeof(Row);
  static constexpr int64_t kRows = kRowBytes == 8 ? 8 : 16;
  static constexpr __mmask16 kEveryLane = 0xffff;

  [[WEFT_AVX512]] static __m512i load_rows(const std::byte* from) {
    if constexpr (kRowBytes == 1) return _mm512_maskz_cvtepu8_epi32(kEveryLane, load_bytes<__m128i>(from));
    if constexpr (kRowBytes == 2)
      return _mm512_maskz_cvtepu16_epi32(kEveryLane, _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from)));
    return _mm512_loadu_si512(from);
  }

  [[WEFT_AVX512]] static void store_rows(std::byte* to, __m512i rows) {
    if constexpr (kRowBytes == 1) {
      store_bytes(to, _mm512_maskz_cvtepi32_epi8(kEveryLane, rows));
    } else if constexpr (kRowBytes == 2) {
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), _mm512_maskz_cvtepi32_epi16(kEveryLane, rows));
    } else {
      _mm512_storeu_si512(to, rows);
    }
  }

  template <Movement kMovement>
  [[WEFT_AVX512]] static int64_t permute(const uint8_t* mask, __m512i rows, std::byte* to) {
    const __m128i bytes = kRows == 8 ? _mm_loadu_si64(mask) : load_bytes<__m128i>(mask);
    const __mmask16 lanes = _mm_test_epi8_mask(bytes, bytes);
    // Merging, unlike zeroing, has no false dependency on the last result on some processors.
    const __m512i rest = kMovement == Movement::spread ? _mm512_setzero_si512() : rows;
    if constexpr (kMovement == Movement::spread) {
      rows = kRows == 8 ? _mm512_mask_expand_epi64(rest, lanes, rows) : _mm512_mask_expand_epi32(rest, lanes, rows);
    } else {
      rows = kRows == 8 ? _mm512_mask_compress_epi64(rest, lanes, rows) : _mm512_mask_compress_epi32(rest, lanes, rows);
    }
    store_rows(to, rows);
    return std::popcount(uint32_t{lanes});
  }

  template <Movement kMovement>
  [[WEFT_AVX512]] static int64_t move(const uint8_t* mask, const std::byte* from, std::byte* to) {
    return permute<kMovement>(mask, load_rows(from), to);
  }

  [[WEFT_AVX512]] static int64_t positions(const uint8_t* mask, int64_t first, std::byte* packed) {
    const __m512i numbers = _mm512_add_epi64(_mm512_set1_epi64(first), _mm512_setr_epi64(0, 1, 2, 3, 4, 5, 6, 7));
    return permute<Movement::compact>(mask, numbers, packed);
  }
};

template <Movement kMovement, class Row>
[[WEFT_AVX2, gnu::flatten]] RowRange move_with_avx2(const RowRange& range) {
  return move_with<kMovement, Avx2<Row>>(range);
}

template <Movement kMovement, class Row>
[[WEFT_AVX512, gnu::flatten]] RowRange move_with_avx512(const RowRange& range) {
  return move_with<kMovement, Avx512<Row>>(range);
}

#endif

template <Movement kMovement, class Row>
RowRange move_rows([[maybe_unused]] Isa isa, const RowRange& range) {
#if defined(__x86_64__)
  if (isa == Isa::avx512) return move_with_avx512<kMovement, Row>(range);
  if (isa == Isa::avx2) return move_with_avx2<kMovement, Row>(range);
#endif
  return move_with<kMovement, Portable<Row>>(range);
}

template <Movement kMovement>
RowRange move_narrow_rows(Isa isa, int64_t row_bytes, const RowRange& range) {
  switch (row_bytes) {
    case 1: return move_rows<kMovement, uint8_t>(isa, range);
    case 2: return move_rows<kMovement, uint16_t>(isa, range);
    case 4: return move_rows<kMovement, uint32_t>(isa, range);
    case 8: return move_rows<kMovement, uint64_t>(isa, range);
    default: return range;
  }
}

}  // namespace

RowRange move_vectors(Movement movement, Isa isa, int64_t row_bytes, const RowRange& range) {
  switch (movement) {
    case Movement::compact: return move_narrow_rows<Movement::compact>(isa, row_bytes, range);
    case Movement::spread: return move_narrow_rows<Movement::spread>(isa, row_bytes, range);
    case Movement::positions: break;
  }
  return move_rows<Movement::positions, uint64_t>(isa, range);
}

}  // namespace weft::kernels
