// Keeps the counts of weft/progress.hpp.
#pragma once

#include <cstdint>

namespace weft::runtime {

void count_backward_pass();
int64_t backward_passes();

void count_end_of_step();

// Call just before throwing. A deferred error may come after its batch's backward pass.
void count_error_at_call();
void count_deferred_error();

}  // namespace weft::runtime
