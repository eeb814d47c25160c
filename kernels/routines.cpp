#include "kernels/routines.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "kernels/element.hpp"

namespace weft::kernels {
namespace {

template <class Visitor>
void visit_compute_dtype(ScalarType dtype, const Visitor& visitor) {
  switch (dtype) {
    case kInt32: return visitor(int32_t{});
    case kInt64: return visitor(int64_t{});
    case kFloat32: return visitor(float{});
    default: return visitor(double{});
  }
}

template <class T>
T sum_of(T a, T b) {
  if constexpr (kIsShortFloat<T>) {
    return T(static_cast<float>(a) + static_cast<float>(b));
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
  } else {
    return a + b;
  }
}

template <class T, class Combine>
void scatter(const RoutineArguments& arguments, const Combine& combine) {
  const Strided& values = arguments.arrays[0];
  const Strided& index = arguments.arrays[1];
  const Strided& target = arguments.arrays[2];
  const int64_t value_step = values.inner_stride();
  const int64_t index_step = index.inner_stride();
  const int64_t target_step = target.inner_stride();
  const int64_t indexed_stride = arguments.indexed_stride;
  for_each_line(arguments.shape, arguments.arrays, [&](const auto& offsets, int64_t length) {
    const T* const from = reinterpret_cast<const T*>(values.data) + offsets[0];
    const int64_t* const at = reinterpret_cast<const int64_t*>(index.data) + offsets[1];
    T* const to = reinterpret_cast<T*>(target.data) + offsets[2];
    for (int64_t i = 0; i < length; ++i) {
      T& total = to[(i * target_step) + (at[i * index_step] * indexed_stride)];
      total = combine(total, from[i * value_step]);
    }
  });
}

// A signed integer that orders as the element does. All NaNs are equal, and so are the two zeros.
template <class T>
int64_t sort_key(T element) {
  if constexpr (std::is_integral_v<T>) {
    return element;
  } else {
    if (std::isnan(element)) return std::numeric_limits<int64_t>::max();
    const auto magnitude = std::bit_cast<int64_t>(std::abs(static_cast<double>(element)));
    return element < 0 ? -magnitude : magnitude;
  }
}

template <class T>
void argsort(const RoutineArguments& arguments, bool is_falling) {
  const Strided& source = arguments.arrays[0];
  const Strided& target = arguments.arrays[1];
  std::vector<std::pair<int64_t, int64_t>> keyed(arguments.shape.back());
  for_each_line(arguments.shape, std::array{source, target}, [&](const auto& offsets, int64_t length) {
    const T* const from = reinterpret_cast<const T*>(source.data) + offsets[0];
    int64_t* const to = reinterpret_cast<int64_t*>(target.data) + offsets[1];
    for (int64_t i = 0; i < length; ++i) {
      const int64_t key = sort_key(from[i * source.inner_stride()]);
      keyed[i] = {is_falling ? ~key : key, i};
    }
    std::ranges::sort(keyed);
    for (int64_t i = 0; i < length; ++i) to[i * target.inner_stride()] = keyed[i].second;
  });
}

template <class T>
void cumsum(const RoutineArguments& arguments) {
  const Strided& source = arguments.arrays[0];
  const Strided& target = arguments.arrays[1];
  const int64_t source_step = source.inner_stride();
  const int64_t target_step = target.inner_stride();
  for_each_line(arguments.shape, std::array{source, target}, [&](const auto& offsets, int64_t length) {
    const T* const from = reinterpret_cast<const T*>(source.data) + offsets[0];
    T* const to = reinterpret_cast<T*>(target.data) + offsets[1];
    std::conditional_t<std::is_integral_v<T>, uint64_t, double> total = 0;
    for (int64_t i = 0; i < length; ++i) {
      total += from[i * source_step];
      to[i * target_step] = static_cast<T>(total);
    }
  });
}

}  // namespace

std::string_view name_of(Routine routine) {
  switch (routine) {
    case Routine::scatter_add: return "scatter_add";
    case Routine::scatter_max: return "scatter_max";
    case Routine::argsort_rising: return "argsort_rising";
    case Routine::argsort_falling: return "argsort_falling";
    case Routine::cumsum: break;
  }
  return "cumsum";
}

void run(Routine routine, const RoutineArguments& arguments) {
  switch (routine) {
    case Routine::scatter_add:
      return visit_dtype(arguments.dtype,
                         [&]<class T>(T) { scatter<T>(arguments, [](T a, T b) { return sum_of(a, b); }); });
    case Routine::scatter_max: return scatter<int64_t>(arguments, [](int64_t a, int64_t b) { return std::max(a, b); });
    case Routine::argsort_rising:
    case Routine::argsort_falling:
      return visit_compute_dtype(arguments.dtype,
                                 [&]<class T>(T) { argsort<T>(arguments, routine == Routine::argsort_falling); });
    case Routine::cumsum: return visit_compute_dtype(arguments.dtype, [&]<class T>(T) { cumsum<T>(arguments); });
  }
}

}  // namespace weft::kernels
