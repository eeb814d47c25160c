// One item of a data set.
#pragma once

#include "weft/tensor.hpp"

namespace weft::data {

template <class Data = Tensor, class Target = Tensor>
struct Example {
  using DataType = Data;
  using TargetType = Target;

  Data data;
  Target target;
};

}  // namespace weft::data
