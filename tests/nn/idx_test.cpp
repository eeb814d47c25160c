#include <random>

#include "tests/nn/idx_files.hpp"
#include "tests/nn/values.hpp"

namespace weft::test {
namespace {

using std::string_literals::operator""s;
using testing::ElementsAre;

class Idx : public testing::Test {
 protected:
  Tensor read(const std::string& bytes) { return data::read_idx(folder.write("sample", bytes)); }

  void expect_refused(const std::string& bytes, const std::string& cause) {
    EXPECT_THAT([&] { read(bytes); }, fails_with(folder.path() + "/sample: ", cause)) << bytes.size() << " bytes";
  }

  TemporaryFolder folder;
  const std::string sound = idx(kIdxUInt8, {2, 3}, "abcdef");
};

TEST_F(Idx, ReadsEveryElementTypeBigEndian) {
  struct Case {
    char code;
    std::string elements;
    ScalarType dtype;
    Values values;
  };
  const std::vector<Case> cases = {
      {0x08, "\x01\xFF"s, kUInt8, {1, 255}},
      {0x09, "\x01\xFF"s, kInt8, {1, -1}},
      {0x0B, "\x01\x02\xFF\xFE"s, kInt16, {258, -2}},
      {0x0C, "\x01\x02\x03\x04\xFF\xFF\xFF\xFD"s, kInt32, {0x01020304, -3}},
      {0x0D, "\x3F\xC0\0\0\xC1\x20\0\0"s, kFloat32, {1.5, -10}},
      {0x0E, "\x3F\xF8\0\0\0\0\0\0\xC0\x24\0\0\0\0\0\0"s, kFloat64, {1.5, -10}},
  };
  for (const Case& sample : cases) {
    const std::string file = idx(sample.code, {2, 1}, sample.elements);
    for (const Tensor& tensor : {read(file), read(gzip(file))}) {
      EXPECT_EQ(tensor.scalar_type(), sample.dtype);
      EXPECT_THAT(tensor.sizes(), ElementsAre(2, 1));
      EXPECT_EQ(values_of(tensor), sample.values);
    }
  }
}

TEST_F(Idx, ReadsScalarsAndEmptyTensors) {
  EXPECT_EQ(read(idx(kIdxUInt8, {}, "\x07")).dim(), 0);
  EXPECT_THAT(read(idx(kIdxUInt8, {0, 28}, "")).sizes().vec(), ElementsAre(0, 28));
}

TEST_F(Idx, ReadsLargeFilesAndJoinedGzipMembers) {
  std::mt19937 random(5);
  std::string elements(2'500'003, '\0');
  for (char& element : elements) element = static_cast<char>(random() % 16);
  const std::string file = idx(kIdxUInt8, {2'500'003}, elements);
  for (const std::string& bytes : {file, gzip(file.substr(0, 6)) + gzip("") + gzip(file.substr(6))}) {
    std::string found(elements.size(), '\0');
    read(bytes).copy_to(std::as_writable_bytes(std::span(found)));
    EXPECT_TRUE(found == elements);
  }
}

TEST_F(Idx, NamesWhatCannotBeRead) {
  const std::string absent = folder.path() + "/absent";
  EXPECT_THAT([&] { data::read_idx(absent); }, fails_with(absent, "No such file"));
  EXPECT_THAT([&] { data::read_idx(folder.path()); }, fails_with(folder.path(), "Is a directory"));
}

TEST_F(Idx, RefusesEveryTruncation) {
  const std::string packed = gzip(sound);
  for (size_t size = 0; size < sound.size(); ++size) {
    expect_refused(sound.substr(0, size), "truncated");
    expect_refused(gzip(sound.substr(0, size)), "truncated");
  }
  for (size_t size = 0; size < packed.size(); ++size) expect_refused(packed.substr(0, size), "truncated");
}

TEST_F(Idx, RefusesEveryFlippedByteOfTheGzipPayloadAndTrailer) {
  constexpr size_t kGzipHeaderBytes = 10;
  constexpr size_t kGzipTrailerBytes = 8;
  const std::string packed = gzip(sound);
  for (size_t at = kGzipHeaderBytes; at < packed.size(); ++at) {
    std::string damaged = packed;
    damaged[at] = static_cast<char>(~damaged[at]);
    expect_refused(damaged, at + kGzipTrailerBytes >= packed.size() ? "corrupt gzip data" : "");
  }
}

TEST_F(Idx, RefusesTrailingGarbage) {
  expect_refused(sound + "xyz", "trailing garbage: 3 bytes");
  expect_refused(gzip(sound + "xyz"), "trailing garbage: 3 bytes");
  expect_refused(gzip(sound) + "xyz", "trailing garbage follows the gzip stream");
}

TEST_F(Idx, RefusesAWrongMagicNumber) {
  expect_refused("<html>Not Found</html>", "wrong magic number 0x3c68746d");
  expect_refused(gzip(idx(0x0A, {1}, "a")), "wrong magic number 0x00000a01");
  expect_refused("\0\x01\x08\0a"s, "wrong magic number 0x00010800");
}

TEST_F(Idx, RefusesAbsurdSizesWithoutAllocatingThem) {
  constexpr uint32_t kMost = 0xFFFFFFFF;
  expect_refused(idx(kIdxUInt8, {kMost, 60'000}, "abc"), "but only 3 follow");
  expect_refused(gzip(idx(kIdxUInt8, {kMost, 60'000}, "abc")), "but only 3 follow");
  expect_refused(idx(0x0E, {kMost, kMost, kMost}, ""), "impossibly large");
  expect_refused(idx(kIdxUInt8, {1U << 31, 1U << 31, 4}, ""), "impossibly large");
  expect_refused(idx(kIdxUInt8, {0, kMost, kMost, kMost}, ""), "impossibly large");
}

}  // namespace
}  // namespace weft::test
