// All of weft: tensors and autograd, modules, optimizers, data sets and profiling.
#pragma once

#include "weft/compare.hpp"
#include "weft/core.hpp"
#include "weft/cuda.hpp"
#include "weft/data/idx.hpp"
#include "weft/data/mnist.hpp"
#include "weft/nn/functional.hpp"
#include "weft/nn/init.hpp"
#include "weft/nn/linear.hpp"
#include "weft/nn/loss.hpp"
#include "weft/nn/module.hpp"
#include "weft/optim/adam.hpp"
#include "weft/optim/sgd.hpp"
#include "weft/profiler.hpp"
#include "weft/random_state.hpp"
