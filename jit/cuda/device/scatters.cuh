// Scatters, by atomic operations. So the order of a floating-point sum may differ from run to run.

INLINE void combine_at(Max, i64 address, i64 value) { atomicMax(&at<i64>(address, 0), value); }
INLINE void combine_at(Add, i64 address, i64 value) { atomicAdd(&at<u64>(address, 0), static_cast<u64>(value)); }
INLINE void combine_at(Add, i64 address, i32 value) { atomicAdd(&at<i32>(address, 0), value); }
INLINE void combine_at(Add, i64 address, float value) { atomicAdd(&at<float>(address, 0), value); }
INLINE void combine_at(Add, i64 address, double value) { atomicAdd(&at<double>(address, 0), value); }

// The rest lack atomics of their own, so this does a compare-and-swap on the enclosing word.
template <class Word, class Op, class T>
INLINE void combine_in_word(Op op, i64 address, T value) {
  constexpr Word kMask = ~Word{0} >> (8 * (sizeof(Word) - sizeof(T)));
  const i64 byte = address & static_cast<i64>(sizeof(Word) - 1);
  Word* const word = &at<Word>(address - byte, 0);
  const u32 shift = 8 * static_cast<u32>(byte);
  for (Word seen = 0;;) {
    const T combined = cast<T>(op(widen(bit_cast<T>(seen >> shift)), widen(value)));
    Word bits = 0;
    memcpy(&bits, &combined, sizeof(T));
    const Word found = atomicCAS(word, seen, (seen & ~(kMask << shift)) | (bits << shift));
    if (found == seen) return;
    seen = found;
  }
}

template <class Op, class T>
INLINE void combine_at(Op op, i64 address, T value) {
  if constexpr (sizeof(T) == sizeof(u64)) {
    combine_in_word<u64>(op, address, value);
  } else {
    combine_in_word<u32>(op, address, value);
  }
}

template <class Op, class T>
INLINE void scatter(Op op, i64 port, i64 element, T value) {
  combine_at(op, port + element * static_cast<i64>(sizeof(T)), value);
}

// Adds to adjacent, aligned elements.
template <int kLanes>
INLINE void scatter_vector(i64 port, i64 element, const Vector<float, kLanes>& values) {
#if __CUDA_ARCH__ >= 900 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1201
#pragma unroll
  for (int first = 0; first < kLanes; first += 4) {
    asm volatile("red.global.add.v4.f32 [%0], {%1, %2, %3, %4};" ::"l"(port + (element + first) * 4),
                 "f"(values[first]), "f"(values[first + 1]), "f"(values[first + 2]), "f"(values[first + 3])
                 : "memory");
  }
#else
#pragma unroll
  for (int lane = 0; lane < kLanes; ++lane) scatter(Add(), port, element + lane, values[lane]);
#endif
}
