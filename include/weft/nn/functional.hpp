// `nn::functional`: layers and losses as functions. Each is declared beside its module.
#pragma once

#include "weft/nn/activation.hpp"
#include "weft/nn/attention.hpp"
#include "weft/nn/conv.hpp"
#include "weft/nn/distance.hpp"
#include "weft/nn/dropout.hpp"
#include "weft/nn/embedding.hpp"
#include "weft/nn/linear.hpp"
#include "weft/nn/loss.hpp"
#include "weft/nn/margin_loss.hpp"
#include "weft/nn/normalization.hpp"
#include "weft/nn/padding.hpp"
#include "weft/nn/pooling.hpp"
#include "weft/nn/resize.hpp"
#include "weft/nn/vision.hpp"
