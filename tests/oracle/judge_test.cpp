// The judge finds each kind of fault, and lets weft be the more accurate.
#include "tests/oracle/judge.hpp"

#include <gmock/gmock.h>

namespace weft::oracle {
namespace {

using testing::HasSubstr;
using testing::Optional;

class Judge : public testing::Test {
 protected:
  Judge() {
    sample_case.extreme = &op_table::extremes().front();
    expected.tensors.emplace_back(TensorRecord{.values = {.dtype = kFloat32, .sizes = {2}, .elements = {1, 0x1p-40}},
                                               .strides = {1},
                                               .exact = {1, 0x1p-40},
                                               .sensitivity = {0, 0}});
    actual = expected;
  }
  static TensorRecord& first(SampleRecord& record) { return record.tensors.front().value(); }
  std::optional<std::string> fault() const { return find_mismatch(sample_case, actual, expected); }

  SampleCase sample_case;
  SampleRecord expected;
  SampleRecord actual;
};

TEST_F(Judge, RefusesALostSmallElement) {
  EXPECT_EQ(fault(), std::nullopt);
  first(actual).values.elements[1] = 0;
  EXPECT_THAT(fault(), Optional(HasSubstr("element 1")));
  first(expected).sensitivity[1] = 0x1p-40;
  EXPECT_EQ(fault(), std::nullopt);
}

TEST_F(Judge, AllowsMoreAccuracyButNotLess) {
  first(expected).values.elements[0] = 1.01;
  EXPECT_EQ(fault(), std::nullopt);
  first(actual).values.elements[0] = 1.1;
  EXPECT_THAT(fault(), Optional(HasSubstr("element 0")));
}

TEST_F(Judge, RefusesAHiddenNan) {
  first(expected).values.elements[0] = first(expected).exact[0] = op_table::kNan;
  EXPECT_THAT(fault(), Optional(HasSubstr("element 0")));
}

TEST_F(Judge, RefusesOtherStridesAMissingGradientAndAMissedError) {
  first(actual).strides = {2};
  EXPECT_THAT(fault(), Optional(HasSubstr("strides")));
  actual.tensors.front().reset();
  EXPECT_THAT(fault(), Optional(HasSubstr("undefined")));
  expected.error = "a bad probability";
  EXPECT_THAT(fault(), Optional(HasSubstr("only libtorch threw")));
}

}  // namespace
}  // namespace weft::oracle
