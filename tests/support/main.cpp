// The main function of the test programs. An unseeded run draws other numbers each time, and a test must not.
#include <gtest/gtest.h>

#include "weft/ops/creation.hpp"

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  weft::manual_seed(0);
  return RUN_ALL_TESTS();
}
