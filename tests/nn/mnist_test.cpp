#include "tests/nn/idx_files.hpp"
#include "tests/nn/values.hpp"

namespace weft::test {
namespace {

using data::datasets::MNIST;
using testing::ElementsAre;

// Pixel i, counted through all the images, has the value i % 256.
std::string images(uint32_t count, uint32_t side = 28) {
  std::string pixels(size_t{count} * side * side, '\0');
  for (size_t i = 0; i < pixels.size(); ++i) pixels[i] = static_cast<char>(i);
  return idx(kIdxUInt8, {count, side, side}, pixels);
}

std::string labels(const std::string& classes) {
  return idx(kIdxUInt8, {static_cast<uint32_t>(classes.size())}, classes);
}

class Mnist : public testing::Test {
 protected:
  void load() const { const MNIST set(folder.path()); }

  TemporaryFolder folder;
  const std::string images_path = folder.write("train-images-idx3-ubyte.gz", gzip(images(3)));
  const std::string labels_path = folder.write("train-labels-idx1-ubyte", labels("\x09\x01\x04"));
};

TEST(MnistDownloads, AreFoundUnderTheirOwnNames) {
  const auto count = [](const std::string& subfolder, const std::vector<std::string>& stems, char dash) {
    const TemporaryFolder folder;
    std::filesystem::create_directories(folder.path() + '/' + subfolder);
    for (const std::string& stem : stems) {
      folder.write(str(subfolder, '/', stem, "-images", dash, "idx3-ubyte"), images(2));
      folder.write(str(subfolder, '/', stem, "-images", dash, "idx3-ubyte.gz"), gzip(images(2)));
      folder.write(str(subfolder, '/', stem, "-labels", dash, "idx1-ubyte.gz"), gzip(labels("ab")));
    }
    return MNIST(folder.path(), MNIST::Mode::kTest).size();
  };
  EXPECT_EQ(count(".", {"t10k"}, '.'), 2U);
  EXPECT_EQ(count("MNIST/raw", {"t10k"}, '-'), 2U);
  EXPECT_EQ(count("EMNIST/raw", {"emnist-digits-test"}, '-'), 2U);
  EXPECT_THAT([&] { count(".", {"emnist-digits-test", "emnist-letters-test"}, '-'); }, fails_with("keep one set"));
}

TEST_F(Mnist, ScalesPixelsAndWidensLabels) {
  const MNIST set(folder.path());
  EXPECT_TRUE(set.is_train());
  EXPECT_EQ(set.size(), 3U);
  EXPECT_THAT(set.images().sizes(), ElementsAre(3, 1, 28, 28));
  EXPECT_EQ(set.images().scalar_type(), kFloat32);
  EXPECT_EQ(set.targets().scalar_type(), kInt64);
  EXPECT_THAT(values_of(set.targets()), ElementsAre(9, 1, 4));
  Values expected(set.images().numel());
  for (size_t i = 0; i < expected.size(); ++i) expected[i] = static_cast<double>(i % 256) / 255;
  EXPECT_THAT(values_of(set.images()), near(expected, 1e-7));
}

TEST_F(Mnist, LeavesNothingPending) {
  const MNIST set(folder.path());
  reset_stats();
  eval({set.images(), set.targets()});
  EXPECT_EQ(stats().kernels_launched, 0);
}

TEST_F(Mnist, ReadsTheTestSetAndSingleExamples) {
  folder.write("t10k-images-idx3-ubyte", images(2));
  folder.write("t10k-labels-idx1-ubyte.gz", gzip(labels("\x05\x06")));
  const MNIST set(folder.path() + "/", MNIST::Mode::kTest);
  EXPECT_FALSE(set.is_train());
  const data::Example<> example = set.get(1);
  EXPECT_THAT(example.data.sizes(), ElementsAre(1, 28, 28));
  EXPECT_NEAR(values_of(example.data)[0], (784 % 256) / 255.0, 1e-7);
  EXPECT_EQ(example.target.item<int64_t>(), 6);
  EXPECT_THAT([&] { set.get(2); }, fails_with("index 2", "2 images"));
}

TEST_F(Mnist, NamesAMissingFile) {
  std::filesystem::remove(labels_path);
  EXPECT_THAT([&] { load(); }, fails_with(labels_path, "no such file, with or without .gz"));
}

TEST_F(Mnist, NamesADamagedFile) {
  std::filesystem::resize_file(images_path, 40);
  EXPECT_THAT([&] { load(); }, fails_with(images_path, "truncated"));
}

TEST_F(Mnist, NamesBothFilesWhenTheCountsDiffer) {
  folder.write("train-labels-idx1-ubyte", labels("\x01\x02"));
  EXPECT_THAT([&] { load(); }, fails_with(labels_path, "2 labels", images_path, "3 images"));
}

TEST_F(Mnist, NamesAFileOfTheWrongKind) {
  folder.write("train-labels-idx1-ubyte", images(3));
  EXPECT_THAT([&] { load(); }, fails_with(labels_path, "labels must be", "[3, 28, 28]"));
  folder.write("train-images-idx3-ubyte.gz", gzip(images(3, 32)));
  EXPECT_THAT([&] { load(); }, fails_with(images_path, "images must be", "[3, 32, 32]"));
}

}  // namespace
}  // namespace weft::test
