// The support code that generated loops call.

// The part of a loop that one block does. Either many blocks share all its rows, or this one has some to itself.
struct Share {
  i64 first_unit;
  i64 units;
  Job job;
};

// Runs a fusion group. Its words are: the number of loops; its units; the units per block; and for each loop, its form,
// its number of words, and those words. A block takes its rows through every loop while they are in cache.
template <class RunLoop>
INLINE void run_fusion_group(const Job& job, const RunLoop& run_loop) {
  const int loops = static_cast<int>(job.words[0]);
  const bool is_chain = loops > 1;
  // The words are read again where they are needed, which leaves the registers to the loops.
#pragma unroll 1
  for (i64 first = is_chain ? job.block * job.words[2] : 0; first < job.words[1]; first += job.blocks * job.words[2]) {
    const i64* next = job.words + 3;
#pragma unroll 1
    for (int loop = 0; loop < loops; ++loop) {
      if (loop > 0) __syncthreads();
      const Job part{next + 2, is_chain ? 0 : job.block, is_chain ? 1 : job.blocks};
      run_loop(static_cast<int>(next[0]), Share{first, smaller(job.words[2], job.words[1] - first), part});
      next += 2 + next[1];
    }
  }
}

// What one thread takes of an array in one step: adjacent elements of the last dim. At the end of a row, only the first
// `lanes` of them exist.
template <class T, int kLanes>
struct Vector {
  T lanes[kLanes];

  INLINE T& operator[](int lane) { return lanes[lane]; }
  INLINE const T& operator[](int lane) const { return lanes[lane]; }
};

// A type that one instruction moves.
template <int kBytes>
INLINE auto word_of_size() {
  if constexpr (kBytes == 1) {
    return u8();
  } else if constexpr (kBytes == 2) {
    return i16();
  } else if constexpr (kBytes == 4) {
    return u32();
  } else if constexpr (kBytes == 8) {
    return u64();
  } else {
    return uint4();
  }
}

template <class T, int kLanes>
constexpr int kLanesInWord = sizeof(T) * kLanes > 16 ? 16 / sizeof(T) : kLanes;

// If nothing in the launch writes an array, the compiler may move its loads ahead of any store.
enum Mutability { kReadOnly, kWritten };

template <class T, Mutability kMutability>
INLINE T load(i64 port, i64 element) {
  using Word = decltype(word_of_size<sizeof(T)>());
  const Word& word = at<Word>(port, element);
  return bit_cast<T>(kMutability == kReadOnly ? __ldg(&word) : word);
}

// For an aligned array. A word whose first element exists lies within that element's page, so all of it is read.
template <class T, int kLanes, Mutability kMutability>
INLINE Vector<T, kLanes> load_vector(i64 port, i64 element, int lanes) {
  constexpr int kInWord = kLanesInWord<T, kLanes>;
  Vector<T, kLanes> vector{};
#pragma unroll
  for (int first = 0; first < kLanes; first += kInWord) {
    if (first > 0 && first >= lanes) continue;
    const auto part = load<Vector<T, kInWord>, kMutability>(port + (element + first) * static_cast<i64>(sizeof(T)), 0);
#pragma unroll
    for (int lane = 0; lane < kInWord; ++lane) vector[first + lane] = part[lane];
  }
  return vector;
}

template <class T, int kLanes, Mutability kMutability, class Index>
INLINE Vector<T, kLanes> load_lanes(i64 port, Index element, Index stride, int lanes) {
  Vector<T, kLanes> vector{};
#pragma unroll
  for (int lane = 0; lane < kLanes; ++lane) {
    if (lane < lanes) vector[lane] = load<T, kMutability>(port, element + lane * stride);
  }
  return vector;
}

template <class T, int kLanes, class Index>
INLINE void store_lanes(i64 port, Index element, Index stride, int lanes, const Vector<T, kLanes>& vector) {
#pragma unroll
  for (int lane = 0; lane < kLanes; ++lane) {
    if (lane < lanes) at<T>(port, element + lane * stride) = vector[lane];
  }
}

template <class T, int kLanes>
INLINE void store_vector(i64 port, i64 element, int lanes, const Vector<T, kLanes>& vector) {
  if (lanes < kLanes) return store_lanes<T, kLanes, i64>(port, element, 1, lanes, vector);
  constexpr int kInWord = kLanesInWord<T, kLanes>;
  using Word = decltype(word_of_size<sizeof(T) * kInWord>());
#pragma unroll
  for (int first = 0; first < kLanes; first += kInWord) {
    Word word;
    memcpy(&word, &vector[first], sizeof word);
    at<Word>(port + (element + first) * static_cast<i64>(sizeof(T)), 0) = word;
  }
}
