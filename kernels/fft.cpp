#include "kernels/fft.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <list>
#include <mutex>
#include <numeric>
#include <set>
#include <unsupported/Eigen/FFT>
#include <vector>

#include "kernels/threads.hpp"
#include "kernels/vectorised.hpp"

namespace weft::kernels {
namespace {

// Eigen's FFT is scalar, but takes any type of number. With this one, it transforms a signal in each lane of a vector.
template <class T, int kCount>
struct Signals {
  using Vector = typename Vectors<T, kCount>::Vector;

  Signals() = default;
  Signals(double number) : lanes(static_cast<T>(number) - Vector{}) {}  // NOLINT(google-explicit-constructor)

  Signals& operator+=(const Signals& other) { return lanes += other.lanes, *this; }
  Signals& operator-=(const Signals& other) { return lanes -= other.lanes, *this; }
  Signals& operator*=(const Signals& other) { return lanes *= other.lanes, *this; }
  Signals& operator/=(const Signals& other) { return lanes /= other.lanes, *this; }
  friend Signals operator+(Signals a, const Signals& b) { return a += b; }
  friend Signals operator-(Signals a, const Signals& b) { return a -= b; }
  friend Signals operator*(Signals a, const Signals& b) { return a *= b; }
  friend Signals operator/(Signals a, const Signals& b) { return a /= b; }
  friend Signals operator-(Signals a) { return a.lanes = -a.lanes, a; }

  // Eigen calls these two for its twiddle factors, which are the same in every lane.
  friend Signals acos(const Signals& x) { return std::acos(double{x.lanes[0]}); }
  friend std::complex<Signals> exp(const std::complex<Signals>& z) {
    const std::complex<double> power = std::exp(std::complex<double>(z.real().lanes[0], z.imag().lanes[0]));
    return {power.real(), power.imag()};
  }

  Vector lanes;
};

// Borrows a set of Eigen's plans, whose twiddle factors take longer to make than a transform does. A set has scratch
// memory, so it serves one thread at a time.
template <class Real>
class BorrowedPlans {
 public:
  explicit BorrowedPlans(int64_t length) {
    if (const std::scoped_lock lock(shelf().mutex); !shelf().idle.empty())
      own_.splice(own_.end(), shelf().idle, shelf().idle.begin());
    if (own_.empty()) own_.emplace_back();
    own_.front().lengths.insert(length);
  }

  Eigen::default_fft_impl<Real>& operator*() { return own_.front().plans; }

  // Not in a destructor, since a plan that failed half way must not be kept.
  void give_back() {
    constexpr int64_t kMostKeptPoints = (int64_t{1} << 21) / sizeof(Real);
    const std::set<int64_t>& lengths = own_.front().lengths;
    if (std::reduce(lengths.begin(), lengths.end()) > kMostKeptPoints) return;
    const std::scoped_lock lock(shelf().mutex);
    shelf().idle.splice(shelf().idle.begin(), own_);
  }

 private:
  struct Set {
    Eigen::default_fft_impl<Real> plans;
    std::set<int64_t> lengths;
  };
  struct Shelf {
    std::mutex mutex;
    std::list<Set> idle;
  };

  // Never destroyed, since static tensors may be evaluated during exit.
  static Shelf& shelf() {
    static auto* const instance = new Shelf();
    return *instance;
  }

  std::list<Set> own_;
};

// One side of a transform: `count` elements to a line, of `parts` numbers each.
struct FftSide {
  int64_t count;
  int64_t parts;
};

// Transforms the lines from `first` to `end`, in whole groups of kCount. Returns the first that is left over.
template <class T, int kCount>
int64_t transform_lines(const FftShape& shape, const T* source, T* target, int64_t first, int64_t end) {
  using Real = Signals<T, kCount>;
  using Complex = std::complex<Real>;
  if (end - first < kCount) return first;
  const FftSide signal{.count = shape.length, .parts = 1};
  const FftSide half{.count = (shape.length / 2) + 1, .parts = 2};
  FftSide in{.count = shape.length, .parts = 2};
  FftSide out = in;
  if (shape.kind == FftKind::from_real) in = signal, out = half;
  if (shape.kind == FftKind::to_real) in = half, out = signal;

  std::vector<Complex> buffer(in.count + out.count);
  Complex* const given = buffer.data();
  Complex* const result = given + in.count;
  // Calls `move` on each number of a group of lines, with its place in the buffer and its places in memory.
  const auto for_each_number = [&](const FftSide& side, int64_t line, Complex* numbers, const auto& move) {
    std::array<int64_t, kCount> starts{};
    for (int64_t& start : starts) {
      start = ((line / shape.inner * side.count * shape.inner) + (line % shape.inner)) * side.parts;
      ++line;
    }
    auto* number = reinterpret_cast<Real*>(numbers);
    for (int64_t element = 0; element < side.count; ++element) {
      const int64_t offset = element * shape.inner * side.parts;
      move(*number++, starts, offset);
      if (side.parts == 2) move(*number++, starts, offset + 1);
    }
  };
  const auto load = [source](Real& number, const auto& starts, int64_t offset) {
    [&]<size_t... kLanes>(std::index_sequence<kLanes...>) {
      number.lanes = typename Real::Vector{source[starts[kLanes] + offset]...};
    }(std::make_index_sequence<kCount>());
  };
  const auto store = [target](const Real& number, const auto& starts, int64_t offset) {
#pragma GCC unroll 4
    for (int lane = 0; lane < kCount; ++lane) target[starts[lane] + offset] = number.lanes[lane];
  };

  BorrowedPlans<Real> borrowed(shape.length);
  Eigen::default_fft_impl<Real>& plan = *borrowed;
  const auto length = static_cast<int>(shape.length);
  for (; first + kCount <= end; first += kCount) {
    for_each_number(in, first, given, load);
    switch (shape.kind) {
      case FftKind::forward: plan.fwd(result, given, length); break;
      case FftKind::inverse: plan.inv(result, given, length); break;
      case FftKind::from_real: plan.fwd(result, reinterpret_cast<const Real*>(given), length); break;
      case FftKind::to_real: plan.inv(reinterpret_cast<Real*>(result), given, length); break;
    }
    for_each_number(out, first, result, store);
  }
  borrowed.give_back();
  return first;
}

template <class T>
void transform_all(const FftShape& shape, const T* source, T* target, int threads) {
  constexpr int64_t kLeastNumbersPerThread = 8192;
  constexpr int kLanes = 16 / sizeof(T);
  const int64_t lines = shape.outer * shape.inner;
  const int64_t tasks =
      std::clamp<int64_t>(lines * shape.length / kLeastNumbersPerThread, 1, std::min<int64_t>(threads, lines));
  parallel_for(tasks, static_cast<int>(tasks), [&](int64_t task, int /*worker*/) {
    const int64_t end = lines * (task + 1) / tasks;
    const int64_t rest = transform_lines<T, kLanes>(shape, source, target, lines * task / tasks, end);
    transform_lines<T, 1>(shape, source, target, rest, end);
  });
}

}  // namespace

void fft(const FftShape& shape, const std::byte* source, std::byte* target, int threads) {
  if (shape.dtype == kFloat32)
    transform_all(shape, reinterpret_cast<const float*>(source), reinterpret_cast<float*>(target), threads);
  else
    transform_all(shape, reinterpret_cast<const double*>(source), reinterpret_cast<double*>(target), threads);
}

}  // namespace weft::kernels
