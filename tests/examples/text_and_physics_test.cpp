// Runs the transformer and the physics-informed network as a user would, at tiny sizes.
#include <gmock/gmock.h>

#include "tests/examples/run.hpp"
#include "tests/nn/idx_files.hpp"

namespace weft::test {
namespace {

using testing::DoubleNear;
using testing::HasSubstr;
using testing::Pointwise;

class TextTransformer : public testing::Test {
 protected:
  TextTransformer() {
    std::string lines;
    for (int i = 0; i < 40; ++i) lines += "warp and weft\n";
    text = folder.write("text", lines);
  }

  Outcome run(const std::string& arguments) const {
    return run_example("text_transformer",
                       "--text '" + text + "' --heads 1 --layers 1 --length 16 --batch-size 8 " + arguments);
  }

  TemporaryFolder folder;
  std::string text;
};

TEST_F(TextTransformer, LearnsALineAndWritesIt) {
  const auto [status, output] = run("--steps 300 --sample 60");
  EXPECT_EQ(status, 0);
  EXPECT_THAT(output, HasSubstr("warp and weft\nwarp and weft\n"));
}

TEST_F(TextTransformer, AResumedRunFollowsAnUnbrokenOne) {
  const std::string flags = "--report-every 2 --sample 0 ";
  const std::vector<double> unbroken = losses_in(run(flags + "--steps 12").output);
  const std::string saving = flags + "--checkpoint '" + folder.path() + "/run' ";
  const std::string first = run(saving + "--steps 6").output;
  const std::string second = run(saving + "--steps 12").output;
  EXPECT_THAT(second, HasSubstr("resumed at step 6"));
  ASSERT_EQ(unbroken.size(), 6);
  EXPECT_THAT(losses_in(first + second), Pointwise(DoubleNear(2e-4), unbroken));

  const auto [status, output] = run(saving + "--layers 2");
  EXPECT_EQ(status, 1);
  EXPECT_THAT(output, HasSubstr("missing: model.blocks.1.attention_norm.weight"));
}

TEST_F(TextTransformer, NamesATextThatWillNotDo) {
  EXPECT_THAT(run("--length 9999").output, HasSubstr("must have more than --length"));
  EXPECT_THAT(run("--text /absent").output, HasSubstr("/absent: cannot open"));
}

TEST(HeatPinn, ApproachesTheExactSolution) {
  const auto [status, output] = run_example("heat_pinn", "--points 128 --adam-steps 200 --lbfgs-steps 150");
  EXPECT_EQ(status, 0);
  const std::string label = "largest error ";
  ASSERT_THAT(output, HasSubstr("L-BFGS"));
  EXPECT_LT(std::stod(output.substr(output.rfind(label) + label.size())), 0.02) << output;
}

// Run by tests/cuda on the mock driver, and by scripts/gpu-check.
TEST_F(TextTransformer, ItAndThePinnTrainOnAGpuAsOnTheCpu) {
  if (std::getenv("WEFT_TEST_GPU") == nullptr) GTEST_SKIP() << "WEFT_TEST_GPU is not set";
  const auto losses_on = [&](const std::string& device) {
    return losses_in(run("--steps 2 --batch-size 1 --report-every 1 --sample 0 --device " + device).output +
                     run_example("heat_pinn", "--points 8 --adam-steps 1 --lbfgs-steps 0 --device " + device).output);
  };
  const std::vector<double> expected = losses_on("cpu");
  ASSERT_EQ(expected.size(), 3);
  EXPECT_THAT(losses_on("cuda"), Pointwise(DoubleNear(1e-3), expected));
}

}  // namespace
}  // namespace weft::test
