// WEFT_PROFILE: a profile of the whole process, with no change to the program.
#pragma once

namespace weft::inspection {

// If the variable names a file, starts a profile. At exit its trace is written there, and its tables to stderr.
void start_process_profile();

}  // namespace weft::inspection
