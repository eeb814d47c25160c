// safetensors and .npy files, byte by byte, as other writers make them and as they get damaged.
#include "tests/nn/idx_files.hpp"
#include "tests/nn/values.hpp"
#include "tests/support/grouped_digits.hpp"

namespace weft::test {
namespace {

using std::string_literals::operator""s;
using testing::ElementsAre;

constexpr std::array kStoredDtypes{kBool,  kUInt8,   kInt8,    kInt16,   kInt32,
                                   kInt64, kFloat16, kFloat32, kFloat64, kComplexFloat};

std::string little_endian(uint64_t number, int bytes) {
  std::string text;
  for (int i = 0; i < bytes; ++i) text += static_cast<char>(number >> (8 * i));
  return text;
}

std::string safetensors(const std::string& header, const std::string& data = "") {
  return little_endian(header.size(), 8) + header + data;
}

std::string one_tensor(const std::string& dtype, const std::string& shape, const std::string& offsets,
                       const std::string& data) {
  return safetensors(R"({"x":{"dtype":")" + dtype + R"(","shape":)" + shape + R"(,"data_offsets":)" + offsets + "}}",
                     data);
}

std::string npy(const std::string& dict, const std::string& data, int version = 1) {
  return "\x93NUMPY" + little_endian(version, 2) + little_endian(dict.size(), version == 1 ? 2 : 4) + dict + data;
}

std::string npy(const std::string& descr, const std::string& shape, const std::string& data) {
  return npy("{'descr': '" + descr + "', 'fortran_order': False, 'shape': " + shape + ", }\n", data);
}

class Formats : public testing::Test {
 protected:
  Tensor from_safetensors(const std::string& bytes) const {
    Tensor tensor;
    load(tensor, folder.write("file", bytes));
    return tensor;
  }
  Tensor from_npy(const std::string& bytes) const { return load_npy(folder.write("file", bytes)); }

  std::string written() const {
    std::ostringstream bytes;
    bytes << std::ifstream(path).rdbuf();
    return bytes.str();
  }

  TemporaryFolder folder;
  std::string path = folder.path() + "/file";
};

TEST_F(Formats, EveryDtypeAndShapeComesBack) {
  for (const ScalarType dtype : kStoredDtypes) {
    for (const Tensor& tensor :
         {arange(24).view({2, 3, 4}).transpose(0, 1).to(dtype), ones({}, dtype), ones({0, 2}, dtype)}) {
      save(tensor, path);
      std::vector loaded{from_safetensors(written())};
      for (const NpyFormat& format : {NpyFormat(), NpyFormat{.fortran_order = true, .byte_order = std::endian::big}}) {
        save_npy(tensor, path, format);
        loaded.push_back(load_npy(path));
      }
      for (const Tensor& each : loaded)
        EXPECT_TRUE(each.dtype() == dtype && each.equal(tensor)) << dtype << tensor.sizes();
    }
  }
  EXPECT_THAT([&] { save_npy(ones({1}, kBFloat16), path); }, fails_with("no bfloat16"));
  EXPECT_THAT([&] { save(ones({1}, kComplexDouble), path); }, fails_with("cannot hold"));
}

TEST_F(Formats, TheBytesAreTheSpecifications) {
  save(tensor({1, 258}, kInt16), path);
  EXPECT_EQ(written(), safetensors(R"({"0":{"data_offsets":[0,4],"dtype":"I16","shape":[2]},)"
                                   R"("__metadata__":{"format":"pt","weft_format":"1"}} )",
                                   "\1\0\2\1"s));
  save_npy(tensor({{1, 2}, {3, 4}}, kInt16), path, {.fortran_order = true, .byte_order = std::endian::big});
  const std::string dict = "{'descr': '>i2', 'fortran_order': True, 'shape': (2,2,)}";
  EXPECT_EQ(written(), npy(dict + std::string(117 - dict.size(), ' ') + '\n', "\0\1\0\3\0\2\0\4"s));
}

TEST_F(Formats, OtherWritersFilesLoad) {
  EXPECT_THAT(values_of(from_safetensors(one_tensor("BF16", "[1]", "[0,2]", "\xC0\x3F"))), near({1.5}));
  EXPECT_THAT(values_of(from_safetensors(one_tensor("BOOL", "[2]", "[0,2]", "\7\0"s))), near({1, 0}));
  EXPECT_THAT(values_of(from_npy(npy("<u2", "(1L,)", "\xFF\xFF"))), near({65535}));
  EXPECT_THAT(from_npy(npy(R"({"shape":(1,2),"descr":"|u1","fortran_order":True})", "ab", 3)).sizes(),
              ElementsAre(1, 2));
}

TEST_F(Formats, UnsignedIntegersAndEightBitFloatsLoad) {
  const auto values = [&](const char* dtype, const std::string& data, int count) {
    return values_of(from_safetensors(one_tensor(dtype, str('[', count, ']'), str("[0,", data.size(), ']'), data)));
  };
  EXPECT_THAT(values("U16", "\xff\xff", 1), ElementsAre(65535));
  EXPECT_THAT(values("U64", little_endian(7, 8), 1), ElementsAre(7));
  EXPECT_THAT(values("U64", little_endian(UINT64_MAX, 8), 1), ElementsAre(0x1p64));
  EXPECT_THAT(values("F8_E4M3", "\x7e\x01\xb8\x7f", 4), ElementsAre(448, 0x1p-9, -1, testing::IsNan()));
  EXPECT_THAT(values("F8_E5M2", "\x7b\xfc", 2), ElementsAre(57344, -INFINITY));
}

TEST_F(Formats, AHeaderMayBeginWithASpace) {
  EXPECT_EQ(from_safetensors(safetensors(R"( {"x":{"dtype":"U8","shape":[],"data_offsets":[0,1]}})", "a")).item<int>(),
            'a');
}

TEST_F(Formats, ADamagedSafetensorsFileNamesItsFault) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "truncated"},
      {"PK\3\4 and the rest of a zip", "zip archive is damaged"},
      {"\x80\2\x8a\nl\xfc\x9c"
       "F\xf9 j",
       "truncated"},
      {npy("<f4", "()", "abcd"), "load_npy"},
      {"plain text, and plenty of it", "not a safetensors file"},
      {little_endian(uint64_t{1} << 60, 8) + "{}", "the header claims"},
      {little_endian(99, 8) + "{}", "truncated"},
      {safetensors(R"({"x":)"), "not valid JSON"},
      {safetensors(R"({"x":)" + std::string(9999, '[')), "nested too deeply"},
      {safetensors(R"({"x":3})"), "must be a list of sizes"},
      {safetensors(R"({"__metadata__":{"weft_format":"2"}})"), "use a newer weft"},
      {one_tensor("F4", "[1]", "[0,1]", "a"), "F4"},
      {one_tensor("U8", "[-1]", "[0,1]", "a"), "must be a list of sizes"},
      {one_tensor("U8", "[3]", "[0,2]", "ab"), "takes 3 bytes"},
      {one_tensor("U8", "[4294967296,4294967296]", "[0,0]", ""), "too many"},
      {one_tensor("U8", "[1000000000000]", "[0,1000000000000]", "ab"), "truncated"},
      {one_tensor("U8", "[1]", "[1,2]", "ab"), "begins at 1"},
      {one_tensor("U8", "[1]", "[0,1]", "ab"), "more data"}};
  for (const auto& each : cases) EXPECT_THAT([&] { from_safetensors(each.first); }, fails_with(path, each.second));
}

TEST_F(Formats, ADamagedNpyFileNamesItsFault) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "not an .npy file"},
      {"PK\3\4 and more", "read it with load"},
      {npy("{}", "", 9), "version 9"},
      {npy("{'descr': '<f4'}", ""), "not a dict of"},
      {npy("{'descr': [('a', '<f4')]}", ""), "named fields"},
      {npy("|O", "(1,)", "a"), "'|O'"},
      {npy("<f4", "(-1,)", ""), "negative"},
      {npy("<f4", "(99999999999999999999,)", ""), "not a dict of"},
      {npy("<f4", "(1000000000000,)", "abcd"), "truncated"},
      {npy("|u1", "(1,)", "ab"), "more data"}};
  for (const auto& each : cases) EXPECT_THAT([&] { from_npy(each.first); }, fails_with(path, each.second));
}

TEST_F(Formats, EveryCutOfAFileIsRefused) {
  save(arange(3), path);
  const std::string tensors = written();
  for (size_t size = 0; size < tensors.size(); ++size)
    EXPECT_THROW(from_safetensors(tensors.substr(0, size)), Error) << size;
  save_npy(arange(3), path);
  const std::string array = written();
  for (size_t size = 0; size < array.size(); ++size) EXPECT_THROW(from_npy(array.substr(0, size)), Error) << size;
}

TEST_F(Formats, AHeaderOfManyObjectsIsReadToItsEnd) {
  std::string header = R"({"x":[{})";
  for (int i = 0; i < 300'000; ++i) header += ",{}";
  EXPECT_THAT([&] { from_safetensors(safetensors(header + "]}")); }, fails_with("must be a list of sizes"));
}

TEST_F(Formats, BracketsInStringsAreNotNesting) {
  const std::string header = R"({"__metadata__":{"a":"\"[[[[[[[[[\\","b":"{{{{{{{{{"},)"
                             R"("x":{"dtype":"U8","shape":[1],"data_offsets":[0,1]}})";
  EXPECT_THAT(values_of(from_safetensors(safetensors(header, "a"))), near({97}));
}

TEST_F(Formats, AStreamsFieldWidthPadsNothing) {
  std::stringstream stream;
  stream.width(20);
  save(ones({2}), stream);
  EXPECT_THAT(values_of(from_safetensors(stream.str())), near({1, 1}));
}

TEST_F(Formats, TheLocaleChangesNoByte) {
  const auto saved = [&] {
    save_npy(ones({2000}), path);
    std::stringstream stream;
    save(std::vector<Tensor>(1001, ones({1})), stream);
    return stream.str() + written();
  };
  const std::string plain = saved();
  const support::GroupedDigits locale;
  EXPECT_TRUE(saved() == plain);
}

TEST_F(Formats, AFractionIsNotSavedAsAWholeNumber) {
  std::stringstream stream;
  EXPECT_THAT([&] { save(3.7, stream); }, fails_with("3.7 is not a whole number"));
  save(3.0, stream);
  int64_t number = 0;
  load(number, stream);
  EXPECT_EQ(number, 3);
}

}  // namespace
}  // namespace weft::test
