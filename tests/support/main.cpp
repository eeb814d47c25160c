// The main function of the test programs. An unseeded run draws other numbers each time, and a test must not.
// The compiler verifies its work after each pass.
#include <gtest/gtest.h>

#include <cstdlib>

#include "weft/ops/creation.hpp"

int main(int argc, char** argv) {
  setenv("WEFT_VERIFY", "1", /*overwrite=*/0);  // NOLINT(concurrency-mt-unsafe): there is one thread so far.
  testing::InitGoogleTest(&argc, argv);
  weft::manual_seed(0);
  return RUN_ALL_TESTS();
}
