#include "kernels/strided.hpp"

#include <array>
#include <cstring>
#include <vector>

#include "kernels/element.hpp"

namespace weft::kernels {
namespace {

int64_t inner_stride(Strided array) { return array.strides.empty() ? 1 : array.strides.back(); }

// Calls visit(offsets, length) for each run along the last dim, with each array's offset in elements.
template <size_t kArrays, class Visit>
void for_each_run(IntArrayRef shape, const std::array<Strided, kArrays>& arrays, const Visit& visit) {
  if (std::ranges::find(shape, 0) != shape.end()) return;
  const int outer_rank = shape.empty() ? 0 : static_cast<int>(shape.size()) - 1;
  std::vector<int64_t> position(outer_rank);
  std::array<int64_t, kArrays> offsets{};
  int dim = 0;
  while (dim >= 0) {
    visit(offsets, shape.empty() ? 1 : shape.back());
    for (dim = outer_rank - 1; dim >= 0; --dim) {
      const bool wraps = ++position[dim] == shape[dim];
      for (size_t i = 0; i < kArrays; ++i) offsets[i] += arrays[i].strides[dim] * (wraps ? 1 - shape[dim] : 1);
      if (!wraps) break;
      position[dim] = 0;
    }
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

}  // namespace

void copy(ScalarType dtype, IntArrayRef shape, Strided source, Strided target) {
  const int64_t source_step = inner_stride(source);
  const int64_t target_step = inner_stride(target);
  visit_dtype(dtype, [&]<class T>(T) {
    constexpr int64_t kSize = sizeof(T);
    for_each_run(shape, std::array{source, target}, [&](const auto& offsets, int64_t length) {
      const std::byte* const from = source.data + (offsets[0] * kSize);
      std::byte* const to = target.data + (offsets[1] * kSize);
      if (source_step == 1 && target_step == 1) {
        std::memcpy(to, from, length * kSize);
        return;
      }
      for (int64_t i = 0; i < length; ++i)
        std::memcpy(to + (i * target_step * kSize), from + (i * source_step * kSize), kSize);
    });
  });
}

void scatter_add(ScalarType dtype, IntArrayRef shape, Strided values, Strided index, Strided target,
                 int64_t indexed_stride) {
  const int64_t value_step = inner_stride(values);
  const int64_t index_step = inner_stride(index);
  const int64_t target_step = inner_stride(target);
  visit_dtype(dtype, [&]<class T>(T) {
    for_each_run(shape, std::array{values, index, target}, [&](const auto& offsets, int64_t length) {
      const T* const from = reinterpret_cast<const T*>(values.data) + offsets[0];
      const int64_t* const at = reinterpret_cast<const int64_t*>(index.data) + offsets[1];
      T* const to = reinterpret_cast<T*>(target.data) + offsets[2];
      for (int64_t i = 0; i < length; ++i) {
        T& total = to[(i * target_step) + (at[i * index_step] * indexed_stride)];
        total = sum_of(total, from[i * value_step]);
      }
    });
  });
}

}  // namespace weft::kernels
