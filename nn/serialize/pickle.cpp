// pickle_save and pickle_load.
#include "weft/serialize/pickle.hpp"

#include <bit>
#include <sstream>

#include "nn/serialize/torch_file.hpp"
#include "nn/serialize/unpickler.hpp"

namespace weft {
namespace serialize {
namespace {

// Writes protocol 2, with the calls that torch.load allows under weights_only.
class Pickler {
 public:
  explicit Pickler(const IValue& root) {
    put(opcode::kProto, uint8_t{2});
    write(root, 0);
    put(opcode::kStop);
    entries_.emplace(entries_.begin(), "archive/data.pkl", std::move(text_));
    entries_.emplace_back("archive/byteorder", "little");
    entries_.emplace_back("archive/version", "3\n");
  }

  const auto& entries() const { return entries_; }

 private:
  template <class... Numbers>
  void put(Numbers... numbers) {
    (text_.append(reinterpret_cast<const char*>(&numbers), sizeof numbers), ...);
  }

  void write_global(std::string name) {
    name[name.rfind('.')] = '\n';
    put(opcode::kGlobal);
    text_ += name + '\n';
  }

  void write_string(const std::string& text) {
    WEFT_CHECK(text.size() <= UINT32_MAX, "pickle_save: a string is too long");
    put(opcode::kBinUnicode, static_cast<uint32_t>(text.size()));
    text_ += text;
  }

  void write_integer(int64_t number) { put(opcode::kLong1, uint8_t{sizeof number}, number); }

  void write_sizes(IntArrayRef sizes) {
    put(opcode::kMark);
    for (const int64_t size : sizes) write_integer(size);
    put(opcode::kTuple);
  }

  // Each tensor gets a row-major storage of its own.
  void write_tensor(const Tensor& tensor) {
    const Tensor dense = tensor.detach().clone(MemoryFormat::Contiguous);
    const std::string key = std::to_string(entries_.size());
    std::string& bytes = entries_.emplace_back("archive/data/" + key, std::string(dense.nbytes(), '\0')).second;
    dense.copy_to(std::as_writable_bytes(std::span(bytes)));

    // The newer dtypes have no class of storage. Theirs holds bytes, and the call names the dtype.
    const bool is_untyped = isBarebonesUnsignedType(dense.dtype());
    write_global(str("torch._utils._rebuild_tensor_v", is_untyped ? 3 : 2));
    put(opcode::kMark, opcode::kMark);
    write_string("storage");
    write_global(is_untyped ? "torch.storage.UntypedStorage" : storage_class(dense.dtype()));
    write_string(key);
    write_string(dense.device().str());
    write_integer(is_untyped ? std::ssize(bytes) : dense.numel());
    put(opcode::kTuple, opcode::kBinPersId);
    write_integer(0);
    write_sizes(dense.sizes());
    write_sizes(dense.strides());
    put(tensor.requires_grad() ? opcode::kNewTrue : opcode::kNewFalse);
    write_global("collections.OrderedDict");
    put(opcode::kEmptyTuple, opcode::kReduce);
    if (is_untyped) write(dense.scalar_type(), 0);
    put(opcode::kTuple, opcode::kReduce);
  }

  void write_container(const IValue& value, int depth) {
    if (value.isGenericDict()) {
      put(opcode::kEmptyDict, opcode::kMark);
      for (const auto& item : value.toGenericDict()) {
        write(item.key(), depth);
        write(item.value(), depth);
      }
      return put(opcode::kSetItems);
    }
    if (value.isList()) put(opcode::kEmptyList);
    put(opcode::kMark);
    for (const IValue& element : value.isList() ? value.toListRef() : ArrayRef<IValue>(value.toTupleRef().elements()))
      write(element, depth);
    put(value.isList() ? opcode::kAppends : opcode::kTuple);
  }

  void write(const IValue& value, int depth) {
    WEFT_CHECK(depth < kMostPickleNesting, "pickle_save: the value is nested too deeply, or contains itself");
    if (value.isNone()) return put(opcode::kNone);
    if (value.isBool()) return put(value.toBool() ? opcode::kNewTrue : opcode::kNewFalse);
    if (value.isInt()) return write_integer(value.toInt());
    if (value.isDouble()) return put(opcode::kBinFloat, __builtin_bswap64(std::bit_cast<uint64_t>(value.toDouble())));
    if (value.isString()) return write_string(value.toStringRef());
    if (value.isTensor()) return write_tensor(value.toTensor());
    if (value.isGenericDict() || value.isList() || value.isTuple()) return write_container(value, depth + 1);
    write_global(str("torch.", dtype_name(value.toScalarType())));
  }

  std::string text_;
  std::vector<std::pair<std::string, std::string>> entries_;
};

}  // namespace
}  // namespace serialize

std::vector<char> pickle_save(const IValue& value) { return serialize::zip_of(serialize::Pickler(value).entries()); }

IValue pickle_load(const std::vector<char>& data) {
  std::istringstream stream(std::string(data.begin(), data.end()));
  serialize::Source source(stream, "pickle_load");
  if (is_legacy_torch_file(source)) return read_legacy_torch_file(source);
  WEFT_CHECK(source.starts_with(serialize::kZipMagic),
             "pickle_load: torch.save did not write these bytes. For a safetensors file, use load");
  serialize::ZipReader archive(source);
  return read_torch_zip(archive);
}

}  // namespace weft
