// The words of the C++ that a failing random program is printed as. To run such a file against reference mode:
//   cmake -B build -DWEFT_REPLAY=$PWD/failure.cpp && cmake --build build --target replay && build/tests/replay/replay
#pragma once

#include <tuple>

#include "tests/runtime/programs/program.hpp"
#include "weft/core.hpp"

namespace weft::replay {

using support::Sizes;

// Makes a program known to main(). `round` is called once for each of the rounds.
struct Replay {
  Replay(uint64_t seed, ScalarType dtype, int rounds, void (*round)());
};

ScalarType program_dtype();
int64_t by_round(const Sizes& values);
Scalar scalar_by_round(const std::vector<Scalar>& values);

Tensor input(const Sizes& shape, uint64_t seed);
Tensor parameter(const Sizes& shape, uint64_t seed);
Tensor indices(const Sizes& shape, int64_t bound, uint64_t seed);
Tensor seeded_rand(const Sizes& shape, uint64_t seed);
inline Tensor numbers(const Sizes& list) { return tensor(list); }

std::vector<Tensor> sample_inputs(size_t sample);
Tensor sample_result(size_t sample, const std::vector<Tensor>& operands);
Tensor bounded_gradient(const Tensor& loss, const Tensor& parameter);
inline Tensor where_above(const Tensor& a, double threshold, const Tensor& b) { return where(a > threshold, a, b); }

// What these are given is compared between the modes.
void observe(const Tensor& tensor);
void observe_count(int64_t count);
void observe_sample(size_t sample, ScalarType dtype);

inline bool are_defined(const std::vector<Tensor>& tensors) { return std::ranges::all_of(tensors, &Tensor::defined); }

template <class... Targets>
void unpack(const std::vector<Tensor>& tensors, Targets&... targets) {
  [[maybe_unused]] size_t next = 0;
  ((targets = tensors.at(next++)), ...);
}

inline void unpack(const std::tuple<Tensor, Tensor, Tensor>& tensors, Tensor& first, Tensor& second, Tensor& third) {
  std::tie(first, second, third) = tensors;
}

}  // namespace weft::replay

// NOLINTBEGIN(google-build-using-namespace, google-global-names-in-headers): they keep a printed program short.
using namespace weft;
using namespace weft::replay;
// NOLINTEND(google-build-using-namespace, google-global-names-in-headers)
