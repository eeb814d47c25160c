// Files that distributed::save() wrote, with a part for each rank that differs from rank 0.
#pragma once

#include <map>
#include <string>

#include "weft/ivalue.hpp"

namespace weft::serialize {

// Leaves what this process's rank had, under the usual names. A process on its own, or a rank that the saving job did
// not have, gets rank 0's. Throws if weights differ by rank and this job has another number of ranks, other than one.
void keep_own_rank(const std::string& file, std::map<std::string, IValue>& values);

}  // namespace weft::serialize
