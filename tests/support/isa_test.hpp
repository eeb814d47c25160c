// A fixture for tests that run once for each instruction set, and are skipped where the processor lacks it.
#pragma once

#include <gtest/gtest.h>

#include <string>

#include "tests/support/options_guard.hpp"

namespace weft::support {

class IsaTest : public testing::TestWithParam<kernels::Isa> {
 protected:
  void SetUp() override {
    if (GetParam() > kernels::host_isa()) GTEST_SKIP() << "this processor lacks " << name_of(GetParam());
  }
};

inline auto every_isa() { return testing::Values(kernels::Isa::portable, kernels::Isa::avx2, kernels::Isa::avx512); }

inline std::string isa_name(const testing::TestParamInfo<kernels::Isa>& info) { return name_of(info.param); }

}  // namespace weft::support
