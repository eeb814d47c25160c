// Pointwise ops that a scalar function computes on the host, for those that no short formula gives.
#pragma once

#include <functional>

#include "ops/elementwise.hpp"
#include "weft/external_op.hpp"

namespace weft::runtime {

// `gradient` gets the result's, and the operands followed by the result, all in T's dtype and the result's shape.
template <class T>
struct HostFunction {
  const char* name;
  std::function<T(T, T)> value;
  std::function<std::vector<Tensor>(const Tensor& gradient, TensorList saved)>
      gradient{};  // NOLINT(*-redundant-member-init)
};

// The operands broadcast and promote. T is double, for which integers become floats, or int64_t.
template <class T>
Tensor on_host(const HostFunction<T>& function, const Operand& first, const Operand& second);

// `value` gets the element twice.
Tensor on_host(const HostFunction<double>& function, const Tensor& input);

}  // namespace weft::runtime
