// The CUDA language and built-in functions that weft's kernels use, for the host's compiler.
#include "machine.hpp"

extern "C" {
mock::Machine* mock_machine;
}

#define __device__
#define __global__
#define __grid_constant__
#define __forceinline__ inline
#define __launch_bounds__(...)
// Blocks run one at a time.
#define __shared__ static

#define threadIdx mock_machine->thread
#define blockIdx mock_machine->block
#define __syncthreads() mock_machine->barrier(__LINE__)
#define __shfl_xor_sync(...) mock::shuffle(__LINE__, mock::Shuffle::butterfly, __VA_ARGS__)
#define __shfl_up_sync(...) mock::shuffle(__LINE__, mock::Shuffle::up, __VA_ARGS__)
// Every pointer that a kernel makes from a device address is checked, and translated to the host memory behind it.
#define reinterpret_cast mock::from_address
#define memcpy __builtin_memcpy

inline void __threadfence() {}

struct alignas(16) uint4 {
  unsigned x, y, z, w;
};

template <class T>
T __ldg(const T* address) {
  return *address;
}

#define UNARY(name)     \
  float name##f(float); \
  double name(double)
#define BINARY(name)           \
  float name##f(float, float); \
  double name(double, double)
extern "C" {
UNARY(fabs);
UNARY(floor);
UNARY(ceil);
UNARY(trunc);
UNARY(rint);
UNARY(sqrt);
UNARY(exp);
UNARY(exp2);
UNARY(expm1);
UNARY(log);
UNARY(log1p);
UNARY(tanh);
UNARY(sin);
UNARY(cos);
UNARY(erf);
BINARY(fmax);
BINARY(fmod);
BINARY(atan2);
BINARY(pow);
float fmaf(float, float, float);
double fma(double, double, double);
}

// Threads are fibers that switch only at barriers and shuffles, so these need no lock.
#define ATOMIC(name, T, result)        \
  inline T name(T* address, T value) { \
    const T old = *address;            \
    *address = result;                 \
    return old;                        \
  }
ATOMIC(atomicAdd, int, static_cast<int>(static_cast<unsigned>(old) + value))
ATOMIC(atomicAdd, unsigned long long, old + value)
ATOMIC(atomicAdd, float, old + value)
ATOMIC(atomicAdd, double, old + value)
ATOMIC(atomicMax, long long, old < value ? value : old)
ATOMIC(atomicInc, unsigned, old >= value ? 0 : old + 1)

template <class Word>
Word atomicCAS(Word* address, Word expected, Word value) {
  const Word old = *address;
  if (old == expected) *address = value;
  return old;
}

namespace mock {

template <class Pointer>
Pointer from_address(long long address) {
  return static_cast<Pointer>(mock_machine->translate(address));
}

template <class T>
T shuffle(int line, Shuffle kind, unsigned mask, T value, int distance) {
  unsigned long long word = 0;
  memcpy(&word, &value, sizeof value);
  word = mock_machine->shuffle(line, kind, mask, word, distance);
  memcpy(&value, &word, sizeof value);
  return value;
}

template <auto kKernel>
struct EntryOf;

template <class... Parameters, void (*kKernel)(Parameters...)>
struct EntryOf<kKernel> {
  // Braces fix the order in which the parameters are taken.
  struct Call {
    Call(Parameters... parameters) { kKernel(parameters...); }
  };

  static void call(void** next) { Call{*static_cast<Parameters*>(*next++)...}; }
  static constexpr unsigned kBytes[] = {sizeof(Parameters)..., 0};
};

}  // namespace mock

#include "tensor_cores.cuh"
