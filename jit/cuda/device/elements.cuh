// Scalar ops and casts. Each matches the interpreter, except in the last bits of transcendental functions.

// These two are only stored and cast. Arithmetic on them is recorded in float.
struct f16 {
  unsigned short bits;
};
struct bf16 {
  unsigned short bits;
};

template <class To, class From>
INLINE To bit_cast(From from) {
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

// A scalar argument lies in the low end of its word.
template <class T>
INLINE T from_word(i64 word) {
  return bit_cast<T>(word);
}

INLINE float widen(bf16 x) { return bit_cast<float>(static_cast<u32>(x.bits) << 16); }

template <class T>
INLINE T widen(T x) {
  return x;
}

#if __CUDA_ARCH__ >= 800

INLINE float widen(f16 x) {
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
  return wide;
}

// Each rounds two numbers into one word. That is faster than the instruction for one.
INLINE u32 round_pair(bf16, float low, float high) {
  u32 pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

INLINE u32 round_pair(f16, float low, float high) {
  u32 pair;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

template <class T>
INLINE T round_to(T, float x) {
  return {static_cast<unsigned short>(round_pair(T(), x, 0))};
}

#else

INLINE float widen(f16 x) {
  const u32 sign = (x.bits & 0x8000U) << 16;
  const u32 shifted = (x.bits & 0x7fffU) << 13;
  // The product moves the exponent to float's bias, and makes a subnormal normal.
  const u32 finite = bit_cast<u32>(bit_cast<float>(shifted) * 0x1p112F);
  return bit_cast<float>(sign | (shifted >= 0x0f800000U ? shifted | 0x7f800000U : finite));
}

INLINE bf16 round_to(bf16, float x) {
  const u32 bits = bit_cast<u32>(x);
  return {static_cast<unsigned short>(x != x ? 0x7fc0U : (bits + 0x7fffU + ((bits >> 16) & 1)) >> 16)};
}

INLINE f16 round_to(f16, float x) {
  const u32 sign = (bit_cast<u32>(x) >> 16) & 0x8000U;
  const u32 size = bit_cast<u32>(x) & 0x7fffffffU;
  u32 bits = (size - 0x38000000U + 0xfffU + ((size >> 13) & 1)) >> 13;
  // The ulp of a float near 0.5 equals that of a subnormal half, so adding 0.5 does the rounding.
  if (size < 0x38800000U) bits = bit_cast<u32>(bit_cast<float>(size) + 0.5F) - 0x3f000000U;
  if (size >= 0x477ff000U) bits = size > 0x7f800000U ? 0x7e00U : 0x7c00U;
  return {static_cast<unsigned short>(sign | bits)};
}

template <class T>
INLINE u32 round_pair(T, float low, float high) {
  return round_to(T(), low).bits | (static_cast<u32>(round_to(T(), high).bits) << 16);
}

#endif

template <class A, class B>
constexpr bool kIsSame = false;
template <class A>
constexpr bool kIsSame<A, A> = true;
template <class T>
constexpr bool kIsFloat = kIsSame<T, float> || kIsSame<T, double>;

template <class To, class From>
INLINE To cast(From from) {
  const auto x = widen(from);
  if constexpr (kIsSame<To, From>) {
    return from;
  } else if constexpr (kIsSame<To, f16> || kIsSame<To, bf16>) {
    return round_to(To(), static_cast<float>(x));
  } else if constexpr (kIsFloat<decltype(widen(from))> && !kIsFloat<To> && !kIsSame<To, bool>) {
    // As on x86, a float that no i64 holds becomes the lowest.
    return static_cast<To>(x > -0x1p63F && x < 0x1p63F ? static_cast<i64>(x) : static_cast<i64>(1ULL << 63));
  } else {
    return static_cast<To>(x);
  }
}

// Integers wrap, so their arithmetic is done unsigned.
template <class T>
INLINE auto wrapping(T x) {
  if constexpr (kIsFloat<T>) {
    return x;
  } else if constexpr (sizeof(T) == 8) {
    return static_cast<u64>(x);
  } else {
    return static_cast<u32>(x);
  }
}

struct Add {
  template <class T>
  INLINE T operator()(T a, T b) const {
    return static_cast<T>(wrapping(a) + wrapping(b));
  }
};

struct Mul {
  template <class T>
  INLINE T operator()(T a, T b) const {
    return static_cast<T>(wrapping(a) * wrapping(b));
  }
};

// NaN in either operand gives NaN.
struct Min {
  template <class T>
  INLINE T operator()(T a, T b) const {
    return b < a || b != b ? b : a;
  }
};

struct Max {
  template <class T>
  INLINE T operator()(T a, T b) const {
    return b > a || b != b ? b : a;
  }
};

template <class T>
INLINE T subtract(T a, T b) {
  return static_cast<T>(wrapping(a) - wrapping(b));
}

template <class T>
INLINE T negate(T a) {
  return subtract(T(0), a);
}

template <class T>
INLINE T magnitude(T a) {
  return static_cast<i64>(a) < 0 ? negate(a) : a;
}

// A divisor of 0 gives 0, and the lowest value over -1 wraps.
template <class T>
INLINE T quotient(T a, T b) {
  if (static_cast<i64>(b) == -1) return negate(a);
  return b == 0 ? T(0) : static_cast<T>(a / b);
}

template <class T>
INLINE T left_over(T a, T b) {
  return b == 0 || static_cast<i64>(b) == -1 ? T(0) : static_cast<T>(a % b);
}

// Below -40, exp(-x) could overflow where the sigmoid is still above zero.
INLINE float sigmoidf(float x) {
  const float power = expf(x < -40 ? x : -x);
  return x < -40 ? power : 1 / (1 + power);
}

INLINE double sigmoid(double x) {
  const double power = exp(x < -40 ? x : -x);
  return x < -40 ? power : 1 / (1 + power);
}

INLINE u32 mix_bits(u32 x) {
  x = (x ^ (x >> 16)) * 0x7feb352dU;
  x = (x ^ (x >> 15)) * 0x846ca68bU;
  return x ^ (x >> 16);
}

INLINE i32 random_bits(u32 counter, u32 key0, u32 key1) {
  return static_cast<i32>(mix_bits(mix_bits(mix_bits(counter ^ key0) + key1) ^ key0));
}
