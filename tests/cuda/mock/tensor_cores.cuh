// The instructions behind jit/cuda/device/tensor_cores.cuh, as the PTX manual defines them.

namespace mock {

// Gives each lane what every lane of its warp has offered. A shuffle makes the warp wait for all of its lanes. Two
// buffers take turns, so that a lane may offer again while others still read.
template <class T>
const T* gather_from_warp(const T& own) {
  static T offered[2][1024];
  static unsigned char turns[1024];
  T* const turn = offered[turns[threadIdx.x] ^= 1];
  turn[threadIdx.x] = own;
  __shfl_xor_sync(~0U, 0, 0);
  return turn + threadIdx.x / 32 * 32;
}

struct AsyncCopies {
  struct Copy {
    void* target;
    const void* source;
    int bytes;
    int source_bytes;
  } copies[64];
  int count;
};

inline AsyncCopies& own_copies() {
  static AsyncCopies by_thread[1024];
  return by_thread[threadIdx.x];
}

}  // namespace mock

template <class T>
void mma(float (&sums)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  constexpr int kInWord = 4 / sizeof(T);
  struct Fragments {
    float a[4][kInWord], b[2][kInWord];
  } own;
  const unsigned words[] = {a[0], a[1], a[2], a[3], b0, b1};
  for (int word = 0; word < 6; ++word) {
    float* const elements = word < 4 ? own.a[word] : own.b[word - 4];
    if constexpr (kInWord == 1) {
      const unsigned tf32 = words[word] & ~0x1fffU;
      memcpy(elements, &tf32, sizeof tf32);
    } else {
      for (int i = 0; i < 2; ++i) elements[i] = widen(T{static_cast<unsigned short>(words[word] >> (16 * i))});
    }
  }
  const Fragments* const lanes = mock::gather_from_warp(own);
  const int lane = threadIdx.x % 32;
  for (int i = 0; i < 4; ++i) {
    const Fragments* const row = lanes + lane / 4 * 4;
    const Fragments* const column = lanes + (2 * (lane % 4) + i % 2) * 4;
    for (int word = 0; word < 8; ++word) {
      for (int k = 0; k < kInWord; ++k)
        sums[i] += row[word % 4].a[i / 2 + 2 * (word / 4)][k] * column[word % 4].b[word / 4][k];
    }
  }
}

template <bool kTransposes>
void load_matrices(unsigned (&words)[4], const unsigned char* row) {
  struct Row {
    unsigned short elements[8];
  } own;
  const uint4 aligned = *static_cast<const uint4*>(static_cast<const void*>(row));
  memcpy(&own, &aligned, sizeof own);
  const Row* const rows = mock::gather_from_warp(own);
  const int g = threadIdx.x % 32 / 4, t = threadIdx.x % 4;
  for (int matrix = 0; matrix < 4; ++matrix) {
    const auto element = [&](int i) -> unsigned {
      return kTransposes ? rows[8 * matrix + 2 * t + i].elements[g] : rows[8 * matrix + g].elements[2 * t + i];
    };
    words[matrix] = element(0) | (element(1) << 16);
  }
}

// The target holds NaN until the thread waits.
template <int kBytes>
void copy_async(void* target, long long source, int bytes) {
  if (source % kBytes != 0 || (unsigned long long)target % kBytes != 0) __builtin_trap();
  __builtin_memset(target, 0xff, kBytes);
  mock::AsyncCopies& own = mock::own_copies();
  own.copies[own.count++] = {target, mock_machine->translate(source), kBytes, bytes};
}

inline void wait_for_copies() {
  for (mock::AsyncCopies& own = mock::own_copies(); own.count > 0; --own.count) {
    const mock::AsyncCopies::Copy& copy = own.copies[own.count - 1];
    for (int i = 0; i < copy.bytes; ++i)
      static_cast<char*>(copy.target)[i] = i < copy.source_bytes ? static_cast<const char*>(copy.source)[i] : 0;
  }
}

inline float power_of_two(float x) { return x < -126 ? 0 : exp2f(x); }
