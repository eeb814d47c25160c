#include "tests/fuzz/targets.hpp"

#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#include <filesystem>
#include <fstream>

#include "weft/core.hpp"
#include "weft/data/idx.hpp"
#include "weft/serialize/archive.hpp"
#include "weft/serialize/npy.hpp"
#include "weft/serialize/pickle.hpp"

namespace weft::fuzz {
namespace {

using namespace std::string_literals;
using Seeds = std::vector<std::string>;

void require(bool holds, const char* promise) {
  if (!holds) throw std::logic_error(promise);
}

template <void (*kParse)(std::string_view)>
bool is_accepted(std::string_view input) {
  try {
    kParse(input);
    return true;
  } catch (const Error&) {
    return false;
  }
}

// The path of a file in memory, which holds `contents` until the next call.
std::string file_of(std::string_view contents) {
  static const int file = memfd_create("input", 0);
  require(ftruncate(file, 0) == 0 && pwrite(file, contents.data(), contents.size(), 0) == std::ssize(contents),
          "the input can be written");
  return "/proc/self/fd/" + std::to_string(file);
}

template <class Write>
std::string written_by(const Write& write) {
  const std::string path = std::filesystem::temp_directory_path() / str("weft_seed_", getpid());
  write(path);
  std::string contents = str(std::ifstream(path, std::ios::binary).rdbuf());
  std::filesystem::remove(path);
  return contents;
}

void read_whole(const Tensor& tensor) {
  std::vector<std::byte> bytes(tensor.nbytes());
  tensor.copy_to(bytes);
}

void parse_checkpoint(std::string_view input) {
  serialize::InputArchive archive;
  archive.load_from(input.data(), input.size());
  for (const std::string& key : archive.keys()) {
    IValue value;
    if (archive.try_read(key, value) && value.isTensor()) read_whole(value.toTensor());
  }
}

Seeds safetensors_seeds() {
  serialize::OutputArchive inner;
  inner.write("weight", ones({2, 3}, requires_grad()));
  inner.write("empty", zeros({0, 4}, kFloat16));
  serialize::OutputArchive archive;
  archive.write("layer", inner);
  archive.write("flags", ones({3}, kBool));
  archive.write("name", IValue("text"s));
  archive.write("step", IValue(int64_t{7}));
  return {written_by([&](const std::string& path) { archive.save_to(path); })};
}

// Damage to a zip archive seldom gets past its CRCs, so the legacy format is what takes the unpickler through its
// cases.
Seeds torch_seeds() {
  const auto contents = [](const char* name) {
    return str(std::ifstream(str(TESTS_FOLDER "/files/", name), std::ios::binary).rdbuf());
  };
  const std::vector<char> zipped = pickle_save(ivalue::Tuple::create(ones({2}), 0.5));
  return {contents("legacy.pt"), std::string(zipped.begin(), zipped.end())};
}

void parse_npy(std::string_view input) { read_whole(load_npy(file_of(input))); }

Seeds npy_seeds() {
  const auto saved = [](const Tensor& tensor, const NpyFormat& format) {
    return written_by([&](const std::string& path) { save_npy(tensor, path, format); });
  };
  NpyFormat unusual;
  unusual.fortran_order = true;
  unusual.byte_order = std::endian::big;
  return {saved(ones({2, 3}), {}), saved(ones({}, kBool), {}), saved(arange(12).view({2, 3, 2}).to(kInt16), unusual)};
}

void parse_idx(std::string_view input) { read_whole(data::read_idx(file_of(input))); }

Seeds idx_seeds() {
  const std::string plain = "\0\0\x0b\x02\0\0\0\x02\0\0\0\x01wxyz"s;
  return {plain, written_by([&](const std::string& path) {
            gzFile file = gzopen(path.c_str(), "wb");
            gzwrite(file, plain.data(), plain.size());
            gzclose(file);
          })};
}

// The input is the equation, and then for each operand a semicolon and a byte for each size.
void parse_einsum(std::string_view input) {
  constexpr size_t kMostOperands = 4;
  constexpr size_t kMostDims = 5;
  constexpr int64_t kMostComputed = 4096;
  const std::string_view equation = input.substr(0, input.find(';'));
  std::vector<std::vector<int64_t>> shapes;
  for (const unsigned char symbol : input.substr(equation.size())) {
    if (symbol == ';') {
      shapes.emplace_back();
    } else if (shapes.back().size() < kMostDims) {
      shapes.back().push_back(symbol % 4);
    }
  }
  shapes.resize(std::min(shapes.size(), kMostOperands));
  std::vector<Tensor> operands;
  int64_t terms = 1;
  for (const std::vector<int64_t>& shape : shapes)
    terms *= std::max<int64_t>(1, operands.emplace_back(ones(shape)).numel());
  const Tensor result = einsum(equation, operands);
  // Each element counts the same number of products of ones.
  if (terms <= kMostComputed && result.numel() > 0) require(result.min().equal(result.max()), "the sums are equal");
}

Seeds einsum_seeds() { return {"ij,jk->ik;23;32", "...ii -> ...i;233", "bij,bjk,k;223;231;1", "i,->;3;"}; }

void parse_device(std::string_view input) {
  const Device device{std::string(input)};
  require(Device(device.str()) == device, "a device's name gives it back");
}

Seeds device_seeds() { return {"cpu", "cuda", "cuda:12"}; }

}  // namespace

const std::vector<Target>& targets() {
  static const std::vector<Target> all{{"safetensors", is_accepted<parse_checkpoint>, safetensors_seeds},
                                       {"torch", is_accepted<parse_checkpoint>, torch_seeds},
                                       {"npy", is_accepted<parse_npy>, npy_seeds},
                                       {"idx", is_accepted<parse_idx>, idx_seeds},
                                       {"einsum", is_accepted<parse_einsum>, einsum_seeds},
                                       {"device", is_accepted<parse_device>, device_seeds}};
  return all;
}

}  // namespace weft::fuzz
