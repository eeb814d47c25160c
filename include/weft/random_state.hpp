// Saving and restoring the state of the random number generator.
#pragma once

#include <cstdint>

namespace weft {

struct RandomState {
  uint64_t position = 0;

  bool operator==(const RandomState&) const = default;
};

/// The stream is the whole process's. After `set_rng_state(state)`, random ops draw what they drew after `state` was
/// taken.
RandomState get_rng_state();
void set_rng_state(RandomState state);

}  // namespace weft
