// One item of a data set.
#pragma once

#include "weft/tensor.hpp"

namespace weft::data {

template <class Data = Tensor, class Target = Tensor>
struct Example {
  using DataType = Data;
  using TargetType = Target;

  Example() = default;
  Example(Data given_data, Target given_target) : data(std::move(given_data)), target(std::move(given_target)) {}

  Data data;
  Target target;
};

namespace example {
using NoTarget = void;
}

/// It converts to and from its data.
template <class Data>
struct Example<Data, example::NoTarget> {
  using DataType = Data;
  using TargetType = example::NoTarget;

  Example() = default;
  Example(Data given) : data(std::move(given)) {}
  operator Data&() { return data; }
  operator const Data&() const { return data; }

  Data data;
};

using TensorExample = Example<Tensor, example::NoTarget>;

}  // namespace weft::data
