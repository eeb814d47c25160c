// Training across processes, on MPI. Link `weft::distributed`.
#pragma once

#include "weft/distributed/collectives.hpp"
#include "weft/distributed/data_parallel.hpp"
#include "weft/distributed/sampler.hpp"
