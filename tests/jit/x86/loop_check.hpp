// Runs a loop both compiled and interpreted, on the same data, and compares all the memory that it can reach.
#pragma once

#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "jit/ir/loop.hpp"
#include "kernels/isa.hpp"

namespace weft::jit::x86 {

inline constexpr std::array kAllDtypes{kBool,  kUInt8,   kInt8,     kInt16,   kInt32,
                                       kInt64, kFloat16, kBFloat16, kFloat32, kFloat64};

// A gather's offsets must lie from -kGatherReach to kGatherReach - 1.
inline constexpr int64_t kGatherReach = 8;

enum class Data : uint8_t {
  awkward,   // Any bits, with many special and boundary values.
  addends,   // Small whole numbers, whose sum is the same in any order.
  factors,   // Mostly 1 and -1, whose product is.
  extremes,  // As addends, with a few NaNs.
};

struct Trial {
  int64_t rows = 3;
  Data data = Data::awkward;
  int ulps = 0;                        // Allowed between floats. Any two NaNs are equal.
  int32_t overwrites_first_port = -1;  // A later port that is given the same address.
};

// A fixture for each ISA, which skips those that the host lacks.
class IsaTest : public testing::TestWithParam<kernels::Isa> {
 protected:
  void SetUp() override {
    if (kernels::host_isa() < GetParam()) GTEST_SKIP() << "this processor lacks the instruction set";
  }

  // Compiles the loop as it is. Each port's memory ends or begins at a page that cannot be touched.
  static testing::AssertionResult matches(const Loop& loop, const std::vector<int64_t>& widths,
                                          const Trial& trial = {});

  // The same, with the loop's columns fixed at each width.
  static testing::AssertionResult matches_fixed(Loop loop, const std::vector<int64_t>& widths, const Trial& trial = {});

  // Both, at every width from 1 to 70.
  static testing::AssertionResult matches_at_all_widths(const Loop& loop, const Trial& trial = {});
};

inline auto both_isas() { return testing::Values(kernels::Isa::avx2, kernels::Isa::avx512); }

inline std::string isa_name(const testing::TestParamInfo<kernels::Isa>& info) {
  return info.param == kernels::Isa::avx512 ? "avx512" : "avx2";
}

}  // namespace weft::jit::x86
