// Before each transfer, the ranks make sure that they are at the same call of the same step.
//
// An exception makes a rank skip the rest of its step, so it comes to its next call ahead of the others. It then waits
// there, while their calls fail until they have thrown and caught up. So every rank gives up the same batches.
#pragma once

#include <cstdint>
#include <string>

#include "weft/progress.hpp"

namespace weft::distributed {

enum class Purpose : uint8_t {
  vote,  // On an optimizer's step. A rank that is anywhere else has left that step.
  transfer,
  averaging,  // Of gradients. It comes once in a step, so here the ranks compare how many batches they have taken.
  recovery,   // The rank has given up its step.
};

// How far a rank had come when it recorded a call.
struct Position {
  weft::detail::Progress progress;
  int64_t batches = 0;  // That loaders have delivered from a distributed::Sampler.

  static Position now();
};

void count_delivered_batch();

// What one rank is about to do.
struct Intent {
  std::string name;
  std::string details;  // All else that the ranks must have in common.
  Purpose purpose = Purpose::transfer;
  Position position;
  std::string error;  // Why it cannot, if it cannot.
};

// Returns the number of the transfer, which every rank is then about to make, or throws. So no rank enters a transfer
// that another will not.
int64_t agree_on(const Intent& intent);

}  // namespace weft::distributed
