#include "nn/serialize/safetensors.hpp"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <nlohmann/json.hpp>

#include "nn/serialize/stored_dtype.hpp"
#include "weft/execution.hpp"

namespace weft::serialize {
namespace {

using nlohmann::json;

constexpr int kVersion = 1;
constexpr const char* kMetadata = "__metadata__";
constexpr const char* kVersionKey = "weft_format";
constexpr std::string_view kStringPrefix = "weft_string:";
constexpr std::string_view kTrainedPrefix = "weft_requires_grad:";
constexpr uint64_t kMostHeaderBytes = uint64_t{32} << 20;
constexpr int kMostNesting = 8;

// ---- Writing ----

json describe(const std::string& name, const Tensor& tensor, size_t start) {
  const std::string_view code = weft::detail::traits_of(tensor.dtype()).safetensors_name;
  WEFT_CHECK(!code.empty(), "save: '", name, "' is ", dtype_name(tensor.dtype()), ", which safetensors cannot hold");
  WEFT_CHECK(name != kMetadata, "save: the name ", kMetadata, " is the format's own");
  return {{"dtype", code}, {"shape", tensor.sizes().vec()}, {"data_offsets", {start, start + tensor.nbytes()}}};
}

std::string padded_text(const json& header) {
  try {
    std::string text = header.dump();
    text.append(-text.size() % sizeof(uint64_t), ' ');
    WEFT_CHECK(text.size() <= kMostHeaderBytes, "save: the names and shapes take more than ", kMostHeaderBytes,
               " bytes");
    return text;
  } catch (const json::type_error&) {
    fail("save: a name or a string is not UTF-8");
  }
}

// ---- Reading ----

// Says what the file is instead, if it can tell from its first bytes.
[[noreturn]] void throw_other_format(const Source& source, std::string_view start) {
  const bool is_pickle = start.size() >= 2 && start[0] == '\x80' && start[1] >= 2 && start[1] <= 5;
  WEFT_CHECK(!is_pickle, source.name(), ": this is a plain pickle; save it with torch.save");
  WEFT_CHECK(!start.starts_with("\x93NUMPY"), source.name(), ": this is a NumPy file; read it with load_npy");
  WEFT_CHECK(!start.starts_with("\x1f\x8b"), source.name(), ": this file is gzipped; unpack it first");
  WEFT_CHECK(!start.starts_with("version h"), source.name(), ": this is a Git LFS pointer, not the file itself");
  WEFT_CHECK(start.size() > sizeof(uint64_t), source.name(), ": the file is truncated: it has only ", start.size(),
             " bytes");
  fail(source.name(), ": this is not a safetensors file");
}

// Refuses a header whose tree would be too deep or too large. The parser's callback could count too, but it then takes
// time in the square of the number of tensors.
void check_outline(const Source& source, std::string_view text) {
  // A tensor's entry has three containers in over 48 bytes, and no string in a list.
  constexpr int64_t kMostCostlyValues = kMostHeaderBytes / 16;
  int64_t costly_values = 0;
  std::string open_brackets;
  bool is_in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"') {
      is_in_string = !is_in_string;
      if (is_in_string && open_brackets.ends_with('[')) ++costly_values;
    } else if (is_in_string) {
      if (text[i] == '\\') ++i;
    } else if (text[i] == '{' || text[i] == '[') {
      ++costly_values;
      open_brackets += text[i];
      WEFT_CHECK(std::ssize(open_brackets) <= kMostNesting, source.name(), ": the header is nested too deeply");
    } else if ((text[i] == '}' || text[i] == ']') && !open_brackets.empty()) {
      open_brackets.pop_back();
    }
  }
  WEFT_CHECK(costly_values <= kMostCostlyValues, source.name(), ": the header has more parts than any list of tensors");
}

// JSON may begin with white space. So may the ninth byte of a text file, but its first eight are then no small number.
bool may_begin_header(std::string_view start) {
  const bool is_space = std::string_view(" \t\r\n").find(start.back()) != std::string_view::npos;
  return start.back() == '{' || (is_space && start[sizeof(uint64_t) - 1] == 0);
}

json read_header(Source& source) {
  const std::vector<std::byte> start = source.read_at_most(sizeof(uint64_t) + 1);
  if (start.size() <= sizeof(uint64_t) || !may_begin_header(as_text(start))) throw_other_format(source, as_text(start));
  uint64_t length = 0;
  std::memcpy(&length, start.data(), sizeof length);
  WEFT_CHECK(length >= 2 && length <= kMostHeaderBytes, source.name(), ": the header claims ", length,
             " bytes, and it may have from 2 to ", kMostHeaderBytes);
  const std::string text = str(as_text(start).back(), as_text(source.read(length - 1, "the rest of the header")));
  check_outline(source, text);
  try {
    json header = json::parse(text);
    WEFT_CHECK(header.is_object(), source.name(), ": the header is not a JSON object");
    return header;
  } catch (const json::exception& error) {
    fail(source.name(), ": the header is not valid JSON: ", error.what());
  }
}

void read_metadata(const Source& source, const json& metadata, Entries& entries) {
  if (metadata.is_null()) return;
  WEFT_CHECK(metadata.is_object() && std::ranges::all_of(metadata, &json::is_string), source.name(),
             ": the metadata must map names to strings");
  for (const auto& [key, value] : metadata.items()) {
    const auto& text = value.get_ref<const std::string&>();
    if (key.starts_with(kStringPrefix)) entries.insert(key.substr(kStringPrefix.size()), text);
    if (key != kVersionKey) continue;
    int version = 0;
    const bool is_number =
        std::from_chars(text.data(), text.data() + text.size(), version).ptr == text.data() + text.size();
    WEFT_CHECK(is_number && version >= 1 && version <= kVersion, source.name(), ": the file has format version '", text,
               "', and this weft reads up to ", kVersion, "; use a newer weft");
  }
}

struct Stored {
  std::string name;
  StoredDtype dtype;
  std::vector<int64_t> shape;
  int64_t start = 0;
  int64_t end = 0;
};

Stored parse_description(const Source& source, const std::string& name, const json& description) {
  const auto numbers = [&](const char* field) {
    const auto is_size = [](const json& each) {
      return each.is_number_unsigned() && each.get<uint64_t>() <= INT64_MAX;
    };
    const auto list = description.find(field);
    WEFT_CHECK(list != description.end() && list->is_array() && std::ranges::all_of(*list, is_size), source.name(),
               ": the ", field, " of '", name, "' must be a list of sizes");
    return list->get<std::vector<int64_t>>();
  };
  const std::vector<int64_t> shape = numbers("shape");
  const std::vector<int64_t> offsets = numbers("data_offsets");
  const auto dtype = description.find("dtype");
  WEFT_CHECK(dtype != description.end() && dtype->is_string() && offsets.size() == 2, source.name(), ": '", name,
             "' needs a dtype and two offsets");
  const auto& code = dtype->get_ref<const std::string&>();
  const optional<StoredDtype> known = safetensors_dtype(code);
  WEFT_CHECK(known, source.name(), ": '", name, "' has the dtype ", code, ", which weft lacks");
  const optional<int64_t> bytes = bytes_for(shape, elementSize(known->raw));
  WEFT_CHECK(bytes, source.name(), ": the shape of '", name, "' has too many dims or elements");
  WEFT_CHECK(*bytes == offsets[1] - offsets[0], source.name(), ": '", name, "' is ", code, IntArrayRef(shape),
             ", which takes ", *bytes, " bytes, but its offsets are ", IntArrayRef(offsets));
  return {.name = name, .dtype = *known, .shape = shape, .start = offsets[0], .end = offsets[1]};
}

}  // namespace

void write_safetensors(const Entries& entries, const Sink& sink) {
  // Hugging Face's loaders ask for "format".
  json header{{kMetadata, {{"format", "pt"}, {kVersionKey, std::to_string(kVersion)}}}};
  std::vector<std::pair<std::string, Tensor>> named;
  std::vector<Tensor> tensors;
  for (const auto& entry : entries) {
    if (entry->isString()) {
      header[kMetadata][str(kStringPrefix, entry.key())] = entry->toStringRef();
    } else {
      named.emplace_back(entry.key(), tensors.emplace_back(entry->toTensor()));
      if (tensors.back().requires_grad()) header[kMetadata][str(kTrainedPrefix, entry.key())] = "1";
    }
  }
  eval(tensors);
  // The widest go first, so that each is aligned.
  std::ranges::stable_sort(named, std::greater(), [](const auto& each) { return each.second.element_size(); });
  size_t start = 0;
  for (const auto& [name, tensor] : named) {
    const json description = describe(name, tensor, start);
    header[name] = description;
    start += tensor.nbytes();
  }

  const std::string text = padded_text(header);
  const uint64_t length = text.size();
  sink(std::as_bytes(std::span(&length, 1)));
  sink(std::as_bytes(std::span(text)));
  for (const auto& [name, tensor] : named) write_elements(tensor, sink);
}

Entries read_safetensors(Source& source) {
  Entries entries(source.name() + ": the name");
  std::vector<Stored> stored;
  const json header = read_header(source);
  if (header.contains(kMetadata)) read_metadata(source, header[kMetadata], entries);
  for (const auto& [name, description] : header.items()) {
    if (name != kMetadata) stored.push_back(parse_description(source, name, description));
  }
  std::ranges::stable_sort(stored, {}, [](const Stored& each) { return std::pair(each.start, each.end); });
  int64_t position = 0;
  for (const Stored& each : stored) {
    WEFT_CHECK(each.start == position, source.name(), ": '", each.name, "' begins at ", each.start,
               ", but the data before it ends at ", position);
    const std::string quoted = str('\'', each.name, '\'');
    const Tensor tensor = each.dtype.widened(source.read_tensor(each.shape, each.dtype.raw, quoted));
    const bool requires_grad = isDifferentiableType(tensor.dtype()) && header.contains(kMetadata) &&
                               header[kMetadata].contains(str(kTrainedPrefix, each.name));
    entries.insert(each.name, tensor.requires_grad_(requires_grad));
    position = each.end;
  }
  source.expect_end();
  return entries;
}

}  // namespace weft::serialize
