// The library: work whose elements depend on each other, and so is not a generated loop.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "kernels/strided.hpp"

namespace weft::kernels {

enum class Routine : uint8_t {
  // (values, int64 index, target). Each value goes to its own position plus its index times `indexed_stride`, and is
  // combined with what is there. The order is fixed, so the result is repeatable.
  scatter_add,
  scatter_max,  // Of int64.

  // (source, target), line by line along the last dim. The source is int32, int64, float32 or float64.
  argsort_rising,  // Stable, with NaN above every number.
  argsort_falling,
  cumsum,  // float32 is summed in float64.
};

constexpr bool is_scatter(Routine routine) { return routine <= Routine::scatter_max; }
constexpr bool is_sort(Routine routine) {
  return routine == Routine::argsort_rising || routine == Routine::argsort_falling;
}

std::string_view name_of(Routine routine);

struct RoutineArguments {
  ScalarType dtype = kFloat32;  // Of the first array.
  IntArrayRef shape;
  std::array<Strided, 3> arrays;
  int64_t indexed_stride = 0;
  int64_t sorted_places = 0;  // Unless it is 0, an argsort need set only this many places at the start of each line.
  int threads = 1;            // The most that a scatter may use. The others are given a block of lines at a time.
};

void run(Routine routine, const RoutineArguments& arguments);

}  // namespace weft::kernels
