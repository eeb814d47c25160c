#include "kernels/strided.hpp"

#include <algorithm>
#include <cstring>

#include "kernels/threads.hpp"
#include "kernels/tuning.hpp"

namespace weft::kernels {
namespace {

template <int64_t kSize>
void copy_elements(IntArrayRef shape, Strided source, Strided target) {
  const int64_t source_step = source.inner_stride() * kSize;
  const int64_t target_step = target.inner_stride() * kSize;
  for_each_line(shape, std::array{source, target}, [&](const auto& offsets, int64_t length) {
    const std::byte* const from = source.data + (offsets[0] * kSize);
    std::byte* const to = target.data + (offsets[1] * kSize);
    if (source_step == kSize && target_step == kSize) {
      std::memcpy(to, from, length * kSize);
      return;
    }
    for (int64_t i = 0; i < length; ++i) std::memcpy(to + (i * target_step), from + (i * source_step), kSize);
  });
}

}  // namespace

void copy(ScalarType dtype, IntArrayRef shape, Strided source, Strided target) {
  switch (elementSize(dtype)) {
    case 1: return copy_elements<1>(shape, source, target);
    case 2: return copy_elements<2>(shape, source, target);
    case 4: return copy_elements<4>(shape, source, target);
    case 8: return copy_elements<8>(shape, source, target);
    default: return copy_elements<16>(shape, source, target);
  }
}

void copy_bytes(const std::byte* source, std::byte* target, int64_t bytes, int threads) {
  const int64_t tasks = std::clamp<int64_t>(bytes / tuning::kLeastCopiedBytesPerThread, 1, threads);
  const auto copy_part = [&](int64_t task, int /*worker*/) {
    const int64_t first = bytes * task / tasks;
    std::memcpy(target + first, source + first, (bytes * (task + 1) / tasks) - first);
  };
  tasks == 1 ? copy_part(0, 0) : parallel_for(tasks, static_cast<int>(tasks), std::cref(copy_part));
}

}  // namespace weft::kernels
