#include "compute.hpp"

#include <weft/dtype.hpp>

bool weft_computes() { return weft::promoteTypes(weft::kInt64, weft::kFloat32) == weft::kFloat32; }
