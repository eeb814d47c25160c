// An IDX file holds two zero bytes, a type code, the rank, a 32-bit size for each dim, and then the elements in
// row-major order. Every number is big-endian.
#include "weft/data/idx.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <iomanip>
#include <vector>

#include "nn/data/input_file.hpp"
#include "weft/ops/creation.hpp"

namespace weft::data {
namespace {

// More than any address space holds, and small enough that no product of sizes overflows later.
constexpr int64_t kMaxBytes = int64_t{1} << 48;
constexpr size_t kFirstReadBytes = size_t{1} << 20;

struct Header {
  ScalarType dtype;
  std::vector<int64_t> shape;
};

optional<ScalarType> dtype_of_code(uint32_t code) {
  switch (code) {
    case 0x08: return kUInt8;
    case 0x09: return kInt8;
    case 0x0B: return kInt16;
    case 0x0C: return kInt32;
    case 0x0D: return kFloat32;
    case 0x0E: return kFloat64;
    default: return nullopt;
  }
}

uint32_t read_word(InputFile& file, const std::string& path) {
  std::array<std::byte, 4> bytes{};
  WEFT_CHECK(file.read(bytes) == bytes.size(), path, ": truncated: the file ends inside its IDX header");
  uint32_t word = 0;
  for (const std::byte byte : bytes) word = word << 8 | std::to_integer<uint32_t>(byte);
  return word;
}

Header read_header(InputFile& file, const std::string& path) {
  const uint32_t magic = read_word(file, path);
  const optional<ScalarType> dtype = dtype_of_code(magic >> 8);
  WEFT_CHECK(dtype.has_value(), path, ": not an IDX file: wrong magic number 0x", std::hex, std::setfill('0'),
             std::setw(8), magic);
  Header header{*dtype, std::vector<int64_t>(magic & 0xFF)};
  for (int64_t& size : header.shape) size = read_word(file, path);
  return header;
}

size_t declared_bytes(const Header& header, const std::string& path) {
  int64_t bytes = elementSize(header.dtype);
  bool is_empty = false;
  for (const int64_t size : header.shape) {
    WEFT_CHECK(size <= kMaxBytes / bytes, path, ": the header declares the impossibly large shape ",
               IntArrayRef(header.shape));
    bytes *= std::max<int64_t>(size, 1);
    is_empty = is_empty || size == 0;
  }
  return is_empty ? 0 : bytes;
}

// The buffer doubles as it fills, so a false header costs no more than twice what the file really holds.
std::vector<std::byte> read_elements(InputFile& file, const Header& header, const std::string& path) {
  const size_t expected = declared_bytes(header, path);
  std::vector<std::byte> bytes;
  while (bytes.size() < expected) {
    const size_t start = bytes.size();
    bytes.resize(std::min(expected, std::max(kFirstReadBytes, 2 * start)));
    const size_t end = start + file.read(std::span(bytes).subspan(start));
    WEFT_CHECK(end == bytes.size(), path, ": truncated: the header declares ", expected, " bytes of ",
               dtype_name(header.dtype), " in the shape ", IntArrayRef(header.shape), ", but only ", end, " follow");
  }
  return bytes;
}

// Reads on to the end, so that a failed checksum is reported as the cause, rather than the surplus it led to.
void expect_end(InputFile& file, const std::string& path) {
  std::array<std::byte, 4096> scratch{};
  size_t surplus = 0;
  while (const size_t count = file.read(scratch)) surplus += count;
  WEFT_CHECK(surplus == 0, path, ": trailing garbage: ", surplus, " bytes follow the last element");
}

void to_native_order(std::span<std::byte> bytes, size_t element_size) {
  if (std::endian::native == std::endian::big || element_size == 1) return;
  for (size_t start = 0; start < bytes.size(); start += element_size) {
    std::ranges::reverse(bytes.subspan(start, element_size));
  }
}

}  // namespace

Tensor read_idx(const std::string& path) {
  InputFile file(path);
  const Header header = read_header(file, path);
  std::vector<std::byte> bytes = read_elements(file, header, path);
  expect_end(file, path);
  to_native_order(bytes, elementSize(header.dtype));
  try {
    return from_bytes(bytes, header.shape, header.dtype);
  } catch (const Error& error) {
    fail(path, ": ", error.what());
  }
}

}  // namespace weft::data
