// A warp's matrix instructions and asynchronous copies, from sm_80 on. Lane 4g + t of a warp holds these parts of a
// product: of the 16 x 8 sums, columns 2t and 2t + 1 of rows g and g + 8; of a, which is 16 rows of 32 bytes, words t
// and t + 4 of rows g and g + 8; and of b, which is 8 such rows, words t and t + 4 of row g.

#if __CUDA_ARCH__ >= 800

#define MMA(shape, type)                                                     \
  asm("mma.sync.aligned." shape ".row.col.f32." type "." type                \
      ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])           \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))

// Adds a b' to the sums. Floats are cut to TF32.
template <class T>
INLINE void mma(float (&sums)[4], const u32 (&a)[4], u32 b0, u32 b1) {
  if constexpr (kIsSame<T, bf16>) MMA("m16n8k16", "bf16");
  if constexpr (kIsSame<T, f16>) MMA("m16n8k16", "f16");
  if constexpr (kIsSame<T, float>) MMA("m16n8k8", "tf32");
}

INLINE u32 shared_address(const void* pointer) { return static_cast<u32>(__cvta_generic_to_shared(pointer)); }

// Loads four matrices of 8 rows of 16 bytes from shared memory. Lane 8m + r gives row r of matrix m, and lane 4g + t
// gets word t of row g. A transpose is of 16-bit elements.
template <bool kTransposes>
INLINE void load_matrices(u32 (&words)[4], const u8* row) {
  if constexpr (kTransposes) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "r"(shared_address(row)));
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "r"(shared_address(row)));
  }
}

// Begins to fill 4 or 16 aligned bytes of shared memory, with the source's first `bytes` and then zeros.
template <int kBytes>
INLINE void copy_async(void* target, i64 source, int bytes) {
  if constexpr (kBytes == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(target)), "l"(source),
                 "r"(bytes));
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(shared_address(target)), "l"(source), "r"(bytes));
  }
}

INLINE void wait_for_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

INLINE float power_of_two(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

#endif
