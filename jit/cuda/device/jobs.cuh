// How a thread block finds its job. A device kernel contains no address, size or scalar: it reads them from a table of
// 64-bit words. So one device kernel serves any number of jobs, and a captured grid launch stays valid on every run.

using u8 = unsigned char;
using i8 = signed char;
using i16 = short;
using i32 = int;
using u32 = unsigned;
using i64 = long long;
using u64 = unsigned long long;

#define INLINE __device__ __forceinline__

constexpr int kThreads = 256;
constexpr int kWarp = 32;

template <class T>
INLINE T smaller(T a, T b) {
  return b < a ? b : a;
}

template <class Index, class Divisor>
INLINE Index ceil_div(Index value, Divisor divisor) {
  return (value + divisor - 1) / divisor;
}

// Returns rest % extent and divides `rest` by `extent`, in 32 bits where possible, since that is much faster.
INLINE i64 take(i64& rest, i64 extent) {
  const bool is_narrow = (rest | extent) >> 32 == 0;
  const i64 quotient = is_narrow ? static_cast<u32>(rest) / static_cast<u32>(extent) : rest / extent;
  const i64 digit = rest - quotient * extent;
  rest = quotient;
  return digit;
}

INLINE i32 take(i32& rest, i32 extent) {
  const i32 quotient = static_cast<u32>(rest) / static_cast<u32>(extent);
  const i32 digit = rest - quotient * extent;
  rest = quotient;
  return digit;
}

// Every access to device memory goes through here. The pointer stays generic: NVRTC 13.0 loops for ever on some uses of
// __cvta_global_to_generic, and fails on some of __isGlobal.
template <class T>
INLINE T& at(i64 address, i64 element) {
  return *reinterpret_cast<T*>(address + element * static_cast<i64>(sizeof(T)));
}

// A short table comes as the kernel's parameter, which saves a copy.
struct ShortTable {
  i64 words[96];
};

// The part of a job that one block does.
struct Job {
  const i64* words;
  int block;
  int blocks;

  INLINE u32 thread() const { return static_cast<u32>(block * kThreads) + threadIdx.x; }
  INLINE u32 threads() const { return static_cast<u32>(blocks * kThreads); }
};

// A grid launch's words are: the number of jobs; each job's first block, and the end; the offset of each job's words.
INLINE Job find_job(i64 table, const ShortTable& short_table) {
  const i64* const words = table != 0 ? &at<i64>(table, 0) : short_table.words;
  const i64* const first_blocks = words + 1;
  const int count = static_cast<int>(words[0]);
  int job = 0;
  for (int end = count; end - job > 1;) {
    const int middle = (job + end) / 2;
    if (first_blocks[middle] <= blockIdx.x) {
      job = middle;
    } else {
      end = middle;
    }
  }
  const int first = static_cast<int>(first_blocks[job]);
  return {words + first_blocks[count + 1 + job], static_cast<int>(blockIdx.x) - first,
          static_cast<int>(first_blocks[job + 1]) - first};
}

// Some dims, and the strides of N arrays along them. The words are the rank, and then for each dim, from the
// innermost: its extent, and each stride.
template <int N>
struct Grid {
  const i64* words;

  INLINE const i64* end() const { return words + 1 + words[0] * (N + 1); }

  INLINE i64 count() const {
    i64 points = 1;
    for (const i64* dim = words + 1; dim != end(); dim += N + 1) points *= dim[0];
    return points;
  }

  INLINE void locate(i64 point, i64 (&offsets)[N]) const {
    for (int array = 0; array < N; ++array) offsets[array] = 0;
    for (const i64* dim = words + 1; dim != end(); dim += N + 1) {
      const i64 index = take(point, dim[0]);
      for (int array = 0; array < N; ++array) offsets[array] += index * dim[1 + array];
    }
  }
};
