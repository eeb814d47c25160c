// Whether weft's record of a case is at least as good as libtorch's.
#pragma once

#include <optional>
#include <string>

#include "tests/oracle/cases.hpp"

namespace weft::oracle {

// The first way in which it is not.
std::optional<std::string> find_mismatch(const SampleCase& sample_case, const SampleRecord& actual,
                                         const SampleRecord& expected);

}  // namespace weft::oracle
