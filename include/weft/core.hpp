// Tensors, ops, autograd and execution: everything that modules and optimizers are written on.
#pragma once

#include "weft/autograd.hpp"
#include "weft/checks.hpp"
#include "weft/custom_function.hpp"
#include "weft/execution.hpp"
#include "weft/external_op.hpp"
#include "weft/graph.hpp"
#include "weft/indexing.hpp"
#include "weft/ops/attention.hpp"
#include "weft/ops/convolution.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/functions.hpp"
#include "weft/ops/normalization.hpp"
#include "weft/ops/operators.hpp"
#include "weft/ops/pooling.hpp"
#include "weft/ops/resizing.hpp"
#include "weft/tensor.hpp"
