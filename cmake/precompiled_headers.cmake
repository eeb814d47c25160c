# Parsing headers takes about half of a build. A target adds only those of weft's own that nearly all its sources include.

function(weft_precompile_headers target)
  target_precompile_headers(${target} PRIVATE <algorithm> <array> <atomic> <chrono> <functional> <map> <memory> <mutex>
                            <numeric> <optional> <span> <sstream> <string> <unordered_map> <variant> <vector> ${ARGN})
  # ccache needs this to know that one was used.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fpch-preprocess>)
endfunction()
