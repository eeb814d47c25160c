#include "jit/ir/reduction.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/element.hpp"

namespace weft::jit {
namespace {

using trace::ScalarOp;

// Calls `visitor` with zeros of a partial's type and of its total's.
template <class Visitor>
void visit_types(ScalarType dtype, const Visitor& visitor) {
  kernels::visit_compute_dtype(
      dtype, [&]<class T>(T partial) { visitor(partial, std::conditional_t<std::is_integral_v<T>, T, double>{}); });
}

template <class T>
T identity(ScalarOp op) {
  using Limits = std::numeric_limits<T>;
  switch (op) {
    case ScalarOp::mul: return 1;
    case ScalarOp::min: return Limits::has_infinity ? Limits::infinity() : Limits::max();
    case ScalarOp::max: return Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
    default: return 0;
  }
}

template <class Total, class Part>
void combine(ScalarOp op, Total* __restrict totals, const Part* __restrict parts, int64_t count) {
  // Integers wrap, which is defined only for unsigned types.
  using Arithmetic = std::conditional_t<std::is_integral_v<Total>, uint64_t, Total>;
  const auto apply = [&](const auto& function) {
    for (int64_t i = 0; i < count; ++i)
      totals[i] = static_cast<Total>(function(totals[i], static_cast<Total>(parts[i])));
  };
  switch (op) {
    case ScalarOp::mul: return apply([](Arithmetic a, Arithmetic b) { return a * b; });
    case ScalarOp::min: return apply([](Total a, Total b) { return b < a || std::isnan(b) ? b : a; });
    case ScalarOp::max: return apply([](Total a, Total b) { return b > a || std::isnan(b) ? b : a; });
    default: return apply([](Arithmetic a, Arithmetic b) { return a + b; });
  }
}

template <class Total, class Result>
void interleave(const Total* totals, int64_t count, int64_t fields, Result* records) {
  const int64_t length = count / fields;
  for (int64_t field = 0; field < fields; ++field) {
    for (int64_t i = 0; i < length; ++i)
      records[(i * fields) + field] = static_cast<Result>(totals[(field * length) + i]);
  }
}

}  // namespace

uint64_t identity_bits(ScalarOp op, ScalarType dtype) {
  return kernels::visit_dtype(dtype, [&]<class T>(T) {
    return kernels::element_bits(dtype, identity<std::conditional_t<std::is_integral_v<T>, T, double>>(op));
  });
}

void Partials::clear(std::byte* partials) const {
  visit_types(dtype, [&]<class T>(T, auto) { std::fill_n(reinterpret_cast<T*>(partials), count, identity<T>(op)); });
}

void Partials::fold(const std::byte* partials, std::byte* totals, bool is_first) const {
  visit_types(dtype, [&]<class T, class Total>(T, Total) {
    const auto* const from = reinterpret_cast<const T*>(partials);
    auto* const to = reinterpret_cast<Total*>(totals);
    if (is_first) {
      std::copy_n(from, count, to);
    } else {
      combine(op, to, from, count);
    }
  });
}

void Partials::finish(std::byte* totals, int64_t tasks, int64_t stride, ScalarType result_dtype,
                      std::byte* result) const {
  visit_types(dtype, [&]<class Total>(auto, Total) {
    auto* const first = reinterpret_cast<Total*>(totals);
    for (int64_t task = 1; task < tasks; ++task) {
      combine(op, first, reinterpret_cast<const Total*>(totals + (task * stride)), count);
    }
    if (result_dtype == kFloat32) {
      interleave(first, count, fields, reinterpret_cast<float*>(result));
    } else {
      interleave(first, count, fields, reinterpret_cast<Total*>(result));
    }
  });
}

}  // namespace weft::jit
