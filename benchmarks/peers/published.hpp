// Published architectures at their real widths, most with fewer blocks. published.py has the same ones.
#pragma once

#include "benchmarks/peers/problem.hpp"

namespace peers {

// Null if there is no such model.
Loss make_published_model(Problem& problem);

}  // namespace peers
