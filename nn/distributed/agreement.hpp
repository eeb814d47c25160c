// Before each transfer, the ranks make sure that they are at the same call of the same step.
//
// An exception makes a rank skip the rest of its step, so that rank reaches its next collective ahead of the others. It
// waits there, while the others' calls fail until they too have thrown and caught up. So every rank abandons the same
// batches.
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
  int64_t batches = 0;       // From the distributed::Sampler that last delivered one, since the last averaging.
  int64_t sampler_size = 0;  // That tells a validation set's sampler from a training set's.
  bool is_in_pass = false;   // That sampler has not reached its end.
  int64_t updates_by_hand = 0;

  static Position now();
};

// What one sampler has delivered.
struct BatchCount {
  int64_t averagings = 0;  // When it last did.
  int64_t batches = 0;
};

void count_delivered_batch(BatchCount& count, int64_t sampler_size, bool is_end);

// How many parameters this rank has written since they were last averaged, other than by an optimizer.
void note_updates_by_hand(int64_t count);

// The number of successful gradient averagings and recoveries so far.
int64_t averagings();

// What one rank is about to do.
struct Intent {
  std::string name;
  std::string details;  // All else that the ranks must have in common.
  Purpose purpose = Purpose::transfer;
  Position position;
  std::string error;  // Why it cannot, if it cannot.
};

// Either every rank returns the transfer's sequence number and goes on to make it, or this throws. So no rank enters a
// transfer that another will not, which would deadlock.
int64_t agree_on(const Intent& intent);

}  // namespace weft::distributed
