// libFuzzer's entry points. WEFT_FUZZ_TARGET names the parser, and WEFT_FUZZ_CORPUS a folder to put its seeds in.
#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "tests/fuzz/targets.hpp"
#include "weft/error.hpp"

namespace {

const weft::fuzz::Target& chosen_target() {
  const char* const name = std::getenv("WEFT_FUZZ_TARGET");
  const auto target = std::ranges::find(weft::fuzz::targets(), name != nullptr ? name : "", &weft::fuzz::Target::name);
  WEFT_CHECK(target != weft::fuzz::targets().end(), "WEFT_FUZZ_TARGET names no parser");
  return *target;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are libFuzzer's.
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  if (const char* const corpus = std::getenv("WEFT_FUZZ_CORPUS")) {
    for (int number = 0; const std::string& seed : chosen_target().seeds())
      std::ofstream(weft::str(corpus, "/seed-", number++), std::ios::binary) << seed;
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static const weft::fuzz::Target& target = chosen_target();
  target.run({data, size});
  return 0;
}
// NOLINTEND(readability-identifier-naming)
