// Puts every row of the op table through every check, and shows that the checks can fail.
#include <gmock/gmock.h>

#include "tests/ops/checks.hpp"
#include "tests/ops/outcome.hpp"
#include "tests/support/guard_page_allocator.hpp"
#include "tests/support/options_guard.hpp"

namespace weft::op_table {
namespace {

using kernels::Isa;
using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;

void report(const Failures& failures) {
  for (const std::string& failure : failures) ADD_FAILURE() << failure;
}

class OpTable : public testing::TestWithParam<Family> {
 protected:
  const Table table = GetParam().rows();
};

TEST_P(OpTable, RowsHold) {
  ASSERT_FALSE(table.rows().empty());
  const support::OptionsGuard options({.isa = std::min(kernels::host_isa(), Isa::avx2)});
  for (const Row& row : table.rows()) report(check_row(row));
}

TEST_P(OpTable, ModesAgree) {
  for (const Row& row : table.rows()) report(check_modes_agree(row, std::min(kernels::host_isa(), Isa::avx2)));
}

TEST_P(OpTable, ModesAgreeOnAvx512) {
  if (kernels::host_isa() < Isa::avx512) GTEST_SKIP() << "this processor lacks avx512";
  for (const Row& row : table.rows()) report(check_modes_agree(row, Isa::avx512));
}

void run_between_guard_pages(const Table& table, Isa isa) {
  const support::OptionsGuard options({.isa = isa});
  for (const Row& row : table.rows()) {
    for (const Sample& sample : row.samples) {
      for (const ScalarType dtype : row.dtypes) {
        const Outcome expected = outcome_of(sample.call, make_inputs(sample.inputs, dtype));
        for (const support::GuardedEnd end : support::kGuardedEnds) {
          const support::GuardPageAllocator allocator(end);
          EXPECT_EQ(difference(outcome_of(sample.call, make_inputs(sample.inputs, dtype)), expected, dtype),
                    std::nullopt)
              << sample.call.text << " on " << dtype;
        }
      }
    }
  }
}

TEST_P(OpTable, StaysWithinGuardPages) { run_between_guard_pages(table, std::min(kernels::host_isa(), Isa::avx2)); }

TEST_P(OpTable, StaysWithinGuardPagesOnAvx512) {
  if (kernels::host_isa() < Isa::avx512) GTEST_SKIP() << "this processor lacks avx512";
  run_between_guard_pages(table, Isa::avx512);
}

INSTANTIATE_TEST_SUITE_P(Families, OpTable, testing::ValuesIn(kFamilies), testing::PrintToStringParamName());

// Each test breaks a correct row in one way.
class OpTableChecks : public testing::Test {
 protected:
  void SetUp() override {
    row.sample(CALL(a.sin()), {reals({5, 19})}).gives({{0.0, 1.0}}, {{0.0, 0.84147098}}).fuses();
    ASSERT_THAT(check_row(row), IsEmpty());
  }
  void expect_failure(const std::string& words) const { EXPECT_THAT(check_row(row), Contains(HasSubstr(words))); }

  Table table;
  Row& row = table.add("sin", floats());
};

TEST_F(OpTableChecks, RefuseAnIncompleteRow) {
  row = {};
  expect_failure("has no samples");
  expect_failure("has no dtypes");
  expect_failure("has no expected value");
  expect_failure("must say whether it fuses");
}

Tensor stored(const Tensor& tensor) {
  eval({tensor});
  return tensor;
}

TEST_F(OpTableChecks, RefuseAFalseOrEmptyClaimOfFusion) {
  row.fuses(100, 100);
  expect_failure("so loose");
  row.fuses().samples.front().call = CALL(stored(a.sin()));
  expect_failure("took 2 launches");
}

TEST_F(OpTableChecks, RefuseWrongDerivatives) {
  row.samples.front().call = CALL(a.sin() + (a - a.detach()) * 1e-3);
  expect_failure("first derivative");
  // Right in value and slope, but flat to second order.
  row.samples.front().call = CALL(a.detach().sin() + (a - a.detach()) * a.detach().cos());
  expect_failure("second derivative");
  EXPECT_THAT(check_row(row), testing::Not(Contains(HasSubstr("first derivative"))));
  row.samples.front().call = CALL(a.detach().sin());
  expect_failure("no result requires grad");
}

TEST_F(OpTableChecks, RefuseWrongValuesFormsAndMessages) {
  row.gives({{1.0}}, {{0.8414}}).computes(FORMULA(std::cos(a)));
  row.spelled(CALL(a.tanh())).in_place(CALL(a.cos_())).aliases();
  row.rejects(CALL(a.sin()), {reals({2})}).rejects(CALL(a.view({3})), {reals({2})});
  for (const char* words : {"literals", "formula", "a.tanh()", "a.cos_()", "after a write", "accepted", "op's name"})
    expect_failure(words);
}

TEST_F(OpTableChecks, RefuseResultsThatDependOnModeOrLayout) {
  row.sample(CALL(a * (a.is_contiguous() ? 1 : 2)), {reals({2, 3})});
  expect_failure("strided");
  row.sample(CALL(a.sin().contiguous()), {reals({2, 3, 4, 5})}).keeps_channels_last();
  expect_failure("the strides are");
  row.sample(CALL(a * (current_mode() == Mode::eager ? 1.0001 : 1.0)), {reals({3})});
  EXPECT_THAT(check_modes_agree(row, Isa::portable), Contains(HasSubstr("eager mode")));
}

}  // namespace
}  // namespace weft::op_table
