// Sizes that are absurd, and sizes that are merely large.
#include <sys/resource.h>

#include <filesystem>
#include <fstream>
#include <weft/weft.hpp>

#include "tests/limits/child.hpp"
#include "tests/support/cost.hpp"

namespace weft::limits {
namespace {

using support::kMiB;

constexpr int64_t kAbsurd = int64_t{1} << 40;
constexpr int64_t kOverflowing = int64_t{1} << 62;

class AbsurdSizes : public testing::Test {
 protected:
  void SetUp() override {
    if (kIsSanitized) GTEST_SKIP() << "a sanitizer cannot run under a cap on addresses";
  }

  // It must throw, in a process with 1 GiB of addresses, and without first filling them.
  static testing::AssertionResult is_refused(const std::function<void()>& work) {
    return passes_in_child([&] {
      set_num_threads(1);
      const rlimit cap{.rlim_cur = 1024 * kMiB, .rlim_max = 1024 * kMiB};
      ASSERT_EQ(setrlimit(RLIMIT_AS, &cap), 0);
      EXPECT_THROW(work(), Error);
      rusage usage{};
      getrusage(RUSAGE_SELF, &usage);
      EXPECT_LT(usage.ru_maxrss * support::kKiB, 200 * kMiB);
      EXPECT_EQ(ones({3}).sum().item<float>(), 3);
    });
  }

  static testing::AssertionResult file_is_refused(const std::string& contents, void (*load)(const std::string&)) {
    const std::string path = str(testing::TempDir(), "weft_absurd_", getpid());
    std::ofstream(path, std::ios::binary) << contents;
    const testing::AssertionResult result = is_refused([&] { load(path); });
    std::filesystem::remove(path);
    return result;
  }
};

TEST_F(AbsurdSizes, ThatOverflowAreRefusedAtTheCall) {
  EXPECT_TRUE(is_refused([] { zeros({kAbsurd, kAbsurd}); }));
  EXPECT_TRUE(is_refused([] { empty({kOverflowing}); }));
  EXPECT_TRUE(is_refused([] { randn({3, kOverflowing}); }));
  EXPECT_TRUE(is_refused([] { arange(0.0, 1e300); }));
  EXPECT_TRUE(is_refused([] { eye(kAbsurd); }));
  EXPECT_TRUE(is_refused([] { ones({4}).repeat({kOverflowing}); }));
  EXPECT_TRUE(is_refused([] { ones({4}).repeat_interleave(kOverflowing); }));
  EXPECT_TRUE(is_refused([] { ones({1, 1}).expand({kAbsurd, kAbsurd}); }));
  EXPECT_TRUE(is_refused([] { ones({4}).view({kOverflowing + 1, 4}); }));
  EXPECT_TRUE(is_refused([] { ones({kAbsurd, 1}) * ones({kAbsurd}); }));
  EXPECT_TRUE(is_refused([] { ones({kAbsurd, 1}).mm(ones({1, kAbsurd})); }));
  EXPECT_TRUE(is_refused([] { constant_pad_nd(ones({4}), {INT64_MAX, INT64_MAX}); }));
  EXPECT_TRUE(is_refused([] { conv2d(ones({1, 1, 4, 4}), ones({1, 1, 3, 3}), {}, 1, kOverflowing); }));
  EXPECT_TRUE(is_refused([] { one_hot(zeros({4}, kInt64), kOverflowing); }));
  EXPECT_TRUE(is_refused([] { zeros(std::vector<int64_t>(17, 1)); }));
}

TEST_F(AbsurdSizes, OfPiecesAreRefusedAtTheCall) {
  EXPECT_TRUE(is_refused([] { ones({1}).expand({kAbsurd}).unbind(0); }));
  EXPECT_TRUE(is_refused([] { ones({1}).expand({kAbsurd}).split(1); }));
  EXPECT_TRUE(is_refused([] { ones({0}).chunk(kAbsurd); }));
  EXPECT_TRUE(is_refused([] { ones({4}).tensor_split(kAbsurd); }));
}

TEST_F(AbsurdSizes, OfTapsWindowsAndLayersAreRefusedAtTheCall) {
  constexpr int64_t kMany = 1 << 30;
  const auto image = [](int64_t channels) { return ones({1, channels, 4, 4}); };
  EXPECT_TRUE(is_refused([&] { adaptive_avg_pool2d(image(1), {kMany, kMany}); }));
  EXPECT_TRUE(is_refused([&] { max_pool2d(image(1), kMany, 1, kMany / 2); }));
  EXPECT_TRUE(is_refused([&] { avg_pool2d(image(1), kMany, 1, kMany / 2); }));
  EXPECT_TRUE(is_refused([&] { eval({conv_transpose2d(image(1), ones({1, 1, 3, 3}), {}, 1 << 20)}); }));
  EXPECT_TRUE(is_refused([&] { eval({conv_transpose2d(image(2), ones({2, 1, 3, 3}), {}, 1 << 20, 0, 0, 2)}); }));
  EXPECT_TRUE(is_refused([] { unique_dim(zeros({2, kAbsurd}), 0); }));
  EXPECT_TRUE(is_refused([] { nn::LSTM(nn::LSTMOptions(4, 4).num_layers(kAbsurd)); }));
  EXPECT_TRUE(is_refused([] { nn::LSTM(4, kOverflowing); }));
  EXPECT_TRUE(is_refused([] { nn::MultiheadAttention(kOverflowing, 2); }));
  EXPECT_TRUE(is_refused([] {
    data::make_data_loader(data::datasets::TensorDataset(ones({4, 2})), data::DataLoaderOptions(1).workers(-1));
  }));
}

TEST_F(AbsurdSizes, ThatCannotBeStoredAreRefusedWhenTheyMustBe) {
  EXPECT_TRUE(is_refused([] { eval({zeros({kAbsurd})}); }));
  EXPECT_TRUE(is_refused([] { zeros({kAbsurd}).data_ptr(); }));
  EXPECT_TRUE(is_refused([] { eval({randperm(int64_t{1} << 31)}); }));
  EXPECT_TRUE(is_refused([] { eval({bincount(tensor({kAbsurd}))}); }));
  EXPECT_TRUE(is_refused([] { eval({ones({1}).repeat_interleave(tensor({kAbsurd / 4}))}); }));
  EXPECT_TRUE(is_refused([] { eval(nn::Linear(1 << 20, 1 << 20)->parameters()); }));
}

TEST_F(AbsurdSizes, InAFilesHeaderAreRefused) {
  using namespace std::string_literals;
  const auto with_length = [](const std::string& header, size_t length_bytes) {
    std::string length(length_bytes, '\0');
    length[0] = static_cast<char>(header.size());
    return length + header;
  };
  const std::string tensors = R"({"a":{"dtype":"U8","shape":[1099511627776],"data_offsets":[0,1099511627776]}})";
  const auto load_archive = [](const std::string& path) { serialize::InputArchive().load_from(path); };
  EXPECT_TRUE(file_is_refused(with_length(tensors, 8), load_archive));
  EXPECT_TRUE(file_is_refused("\xff\xff\xff\xff\xff\xff\xff\x7f{}", load_archive));
  const std::string array = "{'descr':'<f4','fortran_order':False,'shape':(1099511627776,)}";
  EXPECT_TRUE(
      file_is_refused("\x93NUMPY\1\0"s + with_length(array, 2), [](const std::string& path) { load_npy(path); }));
  EXPECT_TRUE(file_is_refused("\0\0\x08\x02\xff\xff\xff\xff\0\0\xff\xff"s,
                              [](const std::string& path) { data::read_idx(path); }));
}

TEST_F(AbsurdSizes, OfAHeadersTreeAreRefused) {
  const auto header_listing = [](const std::string& element) {
    std::string header = R"({"a":[0)";
    while (std::ssize(header) < 31 * kMiB) header += element;
    header += "]}";
    const uint64_t length = header.size();
    return std::string(reinterpret_cast<const char*>(&length), sizeof length) + header;
  };
  const auto load_archive = [](const std::string& path) { serialize::InputArchive().load_from(path); };
  EXPECT_TRUE(file_is_refused(header_listing(",{}"), load_archive));
  EXPECT_TRUE(file_is_refused(header_listing(R"(,"")"), load_archive));
}

class LargeTensors : public support::FusedTest {
 protected:
  static constexpr int64_t kRows = 32771;
  static constexpr int64_t kColumns = 65537;
  static constexpr int64_t kCount = kRows * kColumns;
  static_assert(kCount > INT32_MAX);

  void SetUp() override {
    if (sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) < 12'000 * kMiB) GTEST_SKIP() << "this needs 12 GB";
    if (kIsSanitized || current_isa() == std::string("portable")) GTEST_SKIP() << "this would take minutes";
  }
};

TEST_F(LargeTensors, HaveMoreElementsThanAnIntCanCount) {
  const Tensor bytes = ones({kCount}, kUInt8);
  bytes[kCount - 2] = 9;
  eval({bytes});
  EXPECT_EQ(bytes.sum().item<int64_t>(), kCount + 8);
  EXPECT_EQ(bytes.argmax().item<int64_t>(), kCount - 2);
  EXPECT_EQ(bytes.index_select(0, tensor({kCount - 2})).item<int64_t>(), 9);
  EXPECT_EQ((bytes > 1).nonzero().item<int64_t>(), kCount - 2);

  const Tensor matrix = bytes.view({kRows, kColumns});
  EXPECT_EQ(matrix.sum(0)[kColumns - 2].item<int64_t>(), kRows + 8);
  EXPECT_EQ(matrix.amax(1)[kRows - 1].item<int64_t>(), 9);
  const Tensor swapped = cat({matrix.slice(0, 1) + 1, matrix.slice(0, 0, 1)});
  eval({swapped});
  EXPECT_EQ(swapped[kRows - 2][kColumns - 2].item<int64_t>(), 10);
  EXPECT_EQ(swapped[kRows - 1][kColumns - 2].item<int64_t>(), 1);
}

}  // namespace
}  // namespace weft::limits
