// Keeps the fuzzers' targets working, and tries the simplest damage on each seed.
#include "tests/fuzz/targets.hpp"

#include <gtest/gtest.h>

namespace weft::fuzz {
namespace {

TEST(Parsers, AcceptTheirSeedsAndSurviveEachCutAndEachChangedByte) {
  for (const Target& target : targets()) {
    SCOPED_TRACE(target.name);
    int refusals = 0;
    for (const std::string& seed : target.seeds()) {
      EXPECT_TRUE(target.run(seed)) << seed;
      for (size_t place = 0; place < seed.size(); ++place) {
        refusals += target.run(seed.substr(0, place)) ? 0 : 1;
        for (const char byte : {'\0', '9', '.', '\xff'})
          refusals += target.run(std::string(seed).replace(place, 1, 1, byte)) ? 0 : 1;
      }
    }
    EXPECT_GT(refusals, 0);
  }
}

}  // namespace
}  // namespace weft::fuzz
