// An .npy file is a magic string, a version, the length of a header, the header as a Python dict, and the elements.
#include "weft/serialize/npy.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <numeric>

#include "nn/serialize/formats.hpp"
#include "weft/ops/creation.hpp"

namespace weft {
namespace {

using serialize::as_text;

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kAlignment = 64;
constexpr uint32_t kMostNpyHeaderBytes = 1 << 20;

struct Element {
  std::string_view code;
  ScalarType dtype;
};

constexpr std::array<Element, 14> kElements{{{"b1", kBool},
                                             {"u1", kUInt8},
                                             {"i1", kInt8},
                                             {"i2", kInt16},
                                             {"i4", kInt32},
                                             {"i8", kInt64},
                                             {"f2", kFloat16},
                                             {"f4", kFloat32},
                                             {"f8", kFloat64},
                                             {"c8", kComplexFloat},
                                             {"c16", kComplexDouble},
                                             {"u2", kUInt16},
                                             {"u4", kUInt32},
                                             {"u8", kUInt64}}};

void swap_byte_order(std::span<std::byte> bytes, ScalarType dtype) {
  const auto width = static_cast<size_t>(elementSize(toRealValueType(dtype)));
  for (size_t start = 0; start < bytes.size(); start += width) std::ranges::reverse(bytes.subspan(start, width));
}

Tensor with_dims_reversed(const Tensor& tensor) {
  std::vector<int64_t> order(tensor.dim());
  std::iota(order.rbegin(), order.rend(), 0);
  return tensor.permute(order);
}

struct Header {
  optional<std::string> descr;
  optional<bool> fortran_order;
  optional<std::vector<int64_t>> shape;
};

class HeaderParser {
 public:
  HeaderParser(std::string_view text, const std::string& path) : rest_(text), path_(path) {}

  Header parse() {
    Header header;
    expect("{");
    for_each_item("}", [&] {
      const std::string key = string();
      expect(":");
      if (key == "descr") {
        WEFT_CHECK(!accept("["), path_, ": the array has named fields, which a tensor cannot hold");
        header.descr = string();
      } else if (key == "fortran_order") {
        header.fortran_order = accept("True");
        if (!*header.fortran_order) expect("False");
      } else {
        check(key == "shape");
        header.shape = shape();
      }
    });
    skip_spaces();
    check(rest_.empty() && header.descr && header.fortran_order.has_value() && header.shape);
    return header;
  }

 private:
  void check(bool holds) const {
    WEFT_CHECK(holds, path_, ": the header is not a dict of descr, fortran_order and shape");
  }
  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  bool accept(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }
  void expect(std::string_view token) { check(accept(token)); }

  // The last comma is optional.
  template <class Read>
  void for_each_item(std::string_view closer, const Read& read) {
    while (!accept(closer)) {
      read();
      if (!accept(",")) return expect(closer);
    }
  }

  std::string string() {
    const bool is_single = accept("'");
    if (!is_single) expect("\"");
    const size_t end = rest_.find(is_single ? '\'' : '"');
    check(end != std::string_view::npos);
    std::string text(rest_.substr(0, end));
    rest_.remove_prefix(end + 1);
    return text;
  }

  std::vector<int64_t> shape() {
    std::vector<int64_t> sizes;
    expect("(");
    for_each_item(")", [&] {
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), sizes.emplace_back());
      check(error == std::errc());
      rest_.remove_prefix(end - rest_.data());
      accept("L");  // Python 2 wrote its long integers so.
    });
    return sizes;
  }

  std::string_view rest_;
  const std::string& path_;
};

Header read_npy_header(serialize::Source& source) {
  const std::string& path = source.name();
  const std::vector<std::byte> start = source.read_at_most(kMagic.size());
  WEFT_CHECK(!as_text(start).starts_with("PK"), path, ": this is a zip archive, as .npz files are; read it with load");
  WEFT_CHECK(as_text(start) == kMagic, path, ": this is not an .npy file");
  const int version = std::to_integer<int>(source.read(2, "the version").front());
  WEFT_CHECK(version >= 1 && version <= 3, path, ": the file has version ", version, ", and weft reads 1 to 3");
  const std::vector<std::byte> field = source.read(version == 1 ? 2 : 4, "the header's length");
  uint32_t length = 0;
  std::memcpy(&length, field.data(), field.size());
  WEFT_CHECK(length <= kMostNpyHeaderBytes, path, ": the header claims ", length, " bytes, and it may have ",
             kMostNpyHeaderBytes);
  return HeaderParser(as_text(source.read(length, "the header")), path).parse();
}

std::string header_for(const Tensor& tensor, const NpyFormat& format) {
  const auto* const element = std::ranges::find(kElements, tensor.dtype(), &Element::dtype);
  WEFT_CHECK(element != kElements.end(), "save_npy: NumPy has no ", dtype_name(tensor.dtype()), "; cast it first");
  const char order = format.byte_order == std::endian::big ? '>' : '<';
  std::string dict = str("{'descr': '", tensor.element_size() == 1 ? '|' : order, element->code,
                         "', 'fortran_order': ", format.fortran_order ? "True" : "False", ", 'shape': (");
  for (const int64_t size : tensor.sizes()) dict += std::to_string(size) + ',';
  dict += ")}";
  const std::string version{'\1', '\0'};
  dict.append(-(kMagic.size() + version.size() + sizeof(uint16_t) + dict.size() + 1) % kAlignment, ' ');
  dict += '\n';
  return str(kMagic, version, static_cast<char>(dict.size() % 256), static_cast<char>(dict.size() / 256), dict);
}

}  // namespace

void save_npy(const Tensor& tensor, const std::string& path, const NpyFormat& format) {
  const std::string header = header_for(tensor, format);
  std::vector<std::byte> bytes(tensor.nbytes());
  (format.fortran_order ? with_dims_reversed(tensor.detach()) : tensor).copy_to(bytes);
  if (format.byte_order == std::endian::big) swap_byte_order(bytes, tensor.dtype());
  serialize::replace_file(path, [&](const serialize::Sink& sink) {
    sink(std::as_bytes(std::span(header)));
    sink(bytes);
  });
}

Tensor load_npy(const std::string& path) {
  serialize::Source source(path);
  return read_npy(source);
}

Tensor serialize::read_npy(Source& source) {
  const std::string& path = source.name();
  Header header = read_npy_header(source);
  const std::string_view descr = *header.descr;
  const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  const auto* const element = std::ranges::find(kElements, code, &Element::code);
  WEFT_CHECK(element != kElements.end(), path, ": the elements are '", descr, "', which weft has no dtype for");
  std::vector<int64_t>& shape = *header.shape;
  const optional<int64_t> count = serialize::bytes_for(shape, elementSize(element->dtype));
  WEFT_CHECK(count, path, ": the shape has a negative size, or too many dims or elements");

  if (*header.fortran_order) std::ranges::reverse(shape);
  Tensor tensor;
  if (descr.starts_with('>')) {
    std::vector<std::byte> bytes = source.read(*count, "the array");
    swap_byte_order(bytes, element->dtype);
    tensor = from_bytes(bytes, shape, TensorOptions(element->dtype).device(kCPU));
  } else {
    tensor = source.read_tensor(shape, element->dtype, "the array");
  }
  source.expect_end();
  // Arrays of these hold tokens or labels, which must be signed to serve as indices.
  if (isBarebonesUnsignedType(element->dtype))
    tensor = tensor.to(weft::detail::traits_of(element->dtype).compute_dtype);
  return *header.fortran_order ? with_dims_reversed(tensor).contiguous() : tensor;
}

}  // namespace weft
