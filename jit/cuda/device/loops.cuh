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
INLINE void run_strand(const Job& job, const RunLoop& run_loop) {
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

constexpr int kLanes = 4;

template <class T>
struct alignas(sizeof(T) * kLanes > 16 ? 16 : sizeof(T) * kLanes) Vector {
  T lanes[kLanes];

  INLINE T& operator[](int lane) { return lanes[lane]; }
  INLINE const T& operator[](int lane) const { return lanes[lane]; }
};

// Slices may be unaligned, and sizes may be known only on the device, so each access checks this at run time.
template <class T>
INLINE bool is_whole_vector(i64 address, int lanes) {
  return lanes == kLanes && (address & (alignof(Vector<T>) - 1)) == 0;
}

template <class T>
INLINE Vector<T> load_vector(i64 port, i64 element, int lanes) {
  const i64 address = port + element * static_cast<i64>(sizeof(T));
  if (is_whole_vector<T>(address, lanes)) return at<Vector<T>>(address, 0);
  Vector<T> vector{};
#pragma unroll
  for (int lane = 0; lane < kLanes; ++lane) {
    if (lane < lanes) vector[lane] = at<T>(address, lane);
  }
  return vector;
}

template <class T>
INLINE void store_vector(i64 port, i64 element, int lanes, const Vector<T>& vector) {
  const i64 address = port + element * static_cast<i64>(sizeof(T));
  if (is_whole_vector<T>(address, lanes)) {
    at<Vector<T>>(address, 0) = vector;
    return;
  }
#pragma unroll
  for (int lane = 0; lane < kLanes; ++lane) {
    if (lane < lanes) at<T>(address, lane) = vector[lane];
  }
}
