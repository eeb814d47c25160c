# Parsing the standard library and GoogleTest takes about a third of a build. No header of weft's own is precompiled, so
# editing one rebuilds only its users.

function(weft_precompile_headers target)
  target_precompile_headers(${target} PRIVATE <algorithm> <array> <atomic> <chrono> <functional> <map> <memory> <mutex>
                            <numeric> <optional> <span> <sstream> <string> <unordered_map> <variant> <vector> ${ARGN})
  # ccache needs this to know that one was used.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fpch-preprocess>)
endfunction()
