#include "jit/target.hpp"

#include "jit/backend.hpp"

namespace weft::jit {

Target::Target(const Options& options) : options(options), lanes(vector_lanes(options.isa)) {}

}  // namespace weft::jit
