// All of weft: tensors and autograd, modules, optimizers and data sets.
#pragma once

#include "weft/core.hpp"
#include "weft/data/idx.hpp"
#include "weft/data/mnist.hpp"
#include "weft/nn/functional.hpp"
#include "weft/nn/init.hpp"
#include "weft/nn/linear.hpp"
#include "weft/nn/loss.hpp"
#include "weft/nn/module.hpp"
#include "weft/optim/adam.hpp"
#include "weft/optim/sgd.hpp"
