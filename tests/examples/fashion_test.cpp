// Runs the Fashion-MNIST examples as a user would, on a tiny data set.
#include <gmock/gmock.h>

#include <cstdlib>
#include <fstream>
#include <iterator>
#include <numeric>
#include <set>
#include <sstream>
#include <string>
#include <vector>

#include "tests/examples/run.hpp"
#include "tests/nn/idx_files.hpp"

namespace weft::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class Example : public testing::TestWithParam<const char*> {
 protected:
  Example() {
    write_set("train", 70);
    write_set("t10k", 20);
  }

  // Four classes, each a bright vertical band in a place of its own.
  void write_set(const std::string& prefix, uint32_t count) const {
    std::string pixels;
    std::string labels;
    for (uint32_t image = 0; image < count; ++image) {
      labels += static_cast<char>(image % 4);
      for (uint32_t pixel = 0; pixel < 28 * 28; ++pixel) pixels += pixel % 28 / 7 == image % 4 ? '\xFF' : '\0';
    }
    folder.write(prefix + "-images-idx3-ubyte.gz", gzip(idx(kIdxUInt8, {count, 28, 28}, pixels)));
    folder.write(prefix + "-labels-idx1-ubyte", idx(kIdxUInt8, {count}, labels));
  }

  Outcome run(const std::string& arguments) const {
    return run_example(GetParam(), "--data '" + folder.path() + "' " + arguments);
  }

  void expect_failure(const std::string& arguments, int status, const std::string& message) const {
    const Outcome outcome = run(arguments);
    EXPECT_EQ(outcome.status, status) << arguments;
    EXPECT_THAT(outcome.output, HasSubstr(message));
  }

  TemporaryFolder folder;
};

TEST_P(Example, LearnsAndReports) {
  const auto [status, output] = run("--epochs=4 --batch-size 8 --seed 7");
  EXPECT_EQ(status, 0);
  EXPECT_THAT(output, HasSubstr("70 training and 20 test images"));
  EXPECT_THAT(output, ContainsRegex("mode [a-z]+, instruction set [a-z0-9]+"));
  EXPECT_THAT(output, ContainsRegex("epoch 4/4  loss 0\\.[0-9]+  test accuracy 100.00%  [0-9]+ samples/s"));
  EXPECT_THAT(output, ContainsRegex("built [0-9]+ plans and [0-9]+ kernels"));
  EXPECT_THAT(output, ContainsRegex("step time +[0-9.]+ [mu]?s +[0-9.]+ [mu]?s"));
  EXPECT_THAT(output, HasSubstr("The modes' results"));
  EXPECT_THAT(output, Not(HasSubstr("not listed")));
  EXPECT_THAT(output, Not(HasSubstr("\r"))) << "a pipe gets no progress bar";
}

TEST_P(Example, EndsWithThePathOfItsGraph) {
  const std::string page = folder.path() + "/step.html";
  const auto [status, output] = run("--epochs 1 --graph '" + page + "'");
  EXPECT_EQ(status, 0);
  EXPECT_THAT(output, testing::EndsWith(" " + page + "\n"));
  std::ostringstream contents;
  contents << std::ifstream(page).rdbuf();
  EXPECT_THAT(contents.str(), HasSubstr("head.weight"));
}

// Run by tests/cuda on the mock driver, and by scripts/gpu-check.
TEST_P(Example, TrainsOnAGpuAsInReferenceMode) {
  if (std::getenv("WEFT_TEST_GPU") == nullptr) GTEST_SKIP() << "WEFT_TEST_GPU is not set";
  write_set("train", 8);
  write_set("t10k", 4);
  const std::string flags = "--epochs 2 --batch-size 4 --no-comparison";
  const auto [status, output] = run(flags + " --device cuda");
  EXPECT_EQ(status, 0);
  EXPECT_THAT(output, HasSubstr("cuda:0"));
  setenv("WEFT_MODE", "reference", 1);
  const std::vector<double> expected = losses_in(run(flags).output);
  unsetenv("WEFT_MODE");
  ASSERT_EQ(expected.size(), 2);
  EXPECT_THAT(losses_in(output), testing::Pointwise(testing::DoubleNear(2e-3), expected)) << output;
}

TEST_P(Example, NamesAMissingFolder) {
  const std::string absent = folder.path() + "/absent";
  expect_failure("--data '" + absent + "'", 1, absent + "/train-images-idx3-ubyte: no such file");
}

TEST_P(Example, NamesADamagedFile) {
  const std::string path = folder.write("t10k-labels-idx1-ubyte", idx(kIdxUInt8, {20}, "\x01"));
  expect_failure("", 1, path + ": truncated");
}

TEST_P(Example, RefusesAnEmptySet) {
  write_set("train", 0);
  expect_failure("", 1, "the training set holds no images");
}

TEST_P(Example, ExplainsItsFlags) {
  const auto [status, output] = run("--help");
  EXPECT_EQ(status, 0);
  EXPECT_THAT(output, HasSubstr("Usage: " + std::string(GetParam())));
  EXPECT_THAT(output, ContainsRegex("--batch-size INT=128 +images in a step"));
  expect_failure("--epoch 3", 2, "not expected");
  expect_failure("--epochs", 2, "--epochs: 1 required INT missing");
  expect_failure("--data --seed 1", 2, "not expected");
  expect_failure("--epochs 2x", 2, "--epochs: Value 2x not in range");
  expect_failure("--batch-size=0", 2, "--batch-size: Value 0 not in range");
  expect_failure("--device gpu", 2, "--device: 'gpu' is not cpu, cuda or cuda:N");
  expect_failure("--device cuda:99", 1, "DefaultDeviceGuard: ");
  expect_failure("--seed 99999999999999999999", 2, "not in range");
}

std::string program_of(const testing::TestParamInfo<const char*>& test) { return test.param; }

INSTANTIATE_TEST_SUITE_P(Fashion, Example, testing::Values("fashion_mlp", "fashion_lstm", "fashion_moe", "fashion_cnn"),
                         program_of);

class Experts : public Example {};

TEST_P(Experts, LoadsChangeAndAddUpWhileNothingIsBuilt) {
  write_set("train", 72);
  std::istringstream output(run("--epochs 1 --batch-size 8").output);
  std::set<std::vector<int>> loads;
  std::vector<std::string> built;
  bool is_fused = false;
  for (std::string line; std::getline(output, line);) {
    is_fused |= line.starts_with("mode fused");
    if (line.find("expert loads") == std::string::npos) continue;
    std::istringstream numbers(line.substr(line.find('[') + 1));
    const std::vector<int> load(std::istream_iterator<int>(numbers), {});
    EXPECT_EQ(std::reduce(load.begin(), load.end()), 2 * 8) << line;
    loads.insert(load);
    built.push_back(line.substr(line.find(']')));
  }
  ASSERT_GT(loads.size(), 4);
  // The first steps make the optimizer's state, and show that the batch's start moves.
  if (is_fused) {
    EXPECT_EQ(built[3], built.back());
  }
}

INSTANTIATE_TEST_SUITE_P(Fashion, Experts, testing::Values("fashion_moe"), program_of);

}  // namespace
}  // namespace weft::test
