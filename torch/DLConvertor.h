// <ATen/DLConvertor.h>. It is apart from <torch/torch.h>, since it needs DLPack's header.
#pragma once

#include "torch.h"
#include "weft/dlpack.hpp"

namespace torch {
using weft::fromDLPack, weft::toDLPack;  // NOLINT(misc-unused-using-decls)
}
