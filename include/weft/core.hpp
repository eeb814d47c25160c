// Tensors, ops, autograd and execution: everything that modules and optimizers are written on.
#pragma once

#include "weft/autograd.hpp"
#include "weft/checks.hpp"
#include "weft/custom_function.hpp"
#include "weft/execution.hpp"
#include "weft/external_op.hpp"
#include "weft/graph.hpp"
#include "weft/ops/complex.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/indexing.hpp"
#include "weft/ops/joins.hpp"
#include "weft/ops/losses.hpp"
#include "weft/ops/matmul.hpp"
#include "weft/ops/pointwise.hpp"
#include "weft/ops/reductions.hpp"
#include "weft/ops/views.hpp"
#include "weft/tensor.hpp"
