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

// The words are: the grid of values; the values, the indices and the target; the target's stride along the index; its
// count of elements, in the pass that clears them, or else -1; and the two halves of the op's identity.
template <class T, class Op>
INLINE void scatter(const Job& job) {
  const Grid<3> grid{job.words};
  const i64* const words = grid.end();
  if (words[4] >= 0) {
    const T identity = bit_cast<T>((static_cast<u64>(words[5]) << 32) | static_cast<u64>(words[6]));
    for (i64 i = job.thread(); i < words[4]; i += job.threads()) at<T>(words[2], i) = identity;
    return;
  }
  const i64 points = grid.count();
  for (i64 point = job.thread(); point < points; point += job.threads()) {
    i64 offsets[3];
    grid.locate(point, offsets);
    const i64 element = offsets[2] + at<i64>(words[1], offsets[1]) * words[3];
    combine_at(Op(), words[2] + element * static_cast<i64>(sizeof(T)), at<T>(words[0], offsets[0]));
  }
}
