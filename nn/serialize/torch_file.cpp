#include "nn/serialize/torch_file.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <set>
#include <sstream>

#include "nn/serialize/stored_dtype.hpp"
#include "nn/serialize/unpickler.hpp"
#include "weft/ops/creation.hpp"

namespace weft::serialize {
namespace {

using NodeKind = PickleNode::Kind;
using Nodes = std::vector<const PickleNode*>;

constexpr std::string_view kPickleEntry = "/data.pkl";
constexpr std::string_view kLegacyMagic = "\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9";

// Classes whose one argument is all their data.
constexpr auto kWrappers = std::to_array<std::string_view>(
    {"torch.Size", "torch.device", "torch.torch_version.TorchVersion", "collections.Counter", "__builtin__.set"});

// Gives the elements of a storage, by its key.
using FindStorage = std::function<Tensor(const std::string& key, ScalarType dtype)>;

// Turns the description of a pickle's objects into values.
class Rebuilder {
 public:
  Rebuilder(const Pickle& pickle, const std::string& name, FindStorage find_storage)
      : name_(name), find_storage_(std::move(find_storage)), budget_(kMostRepeats * pickle.nodes().size()) {
    for (const PickleNode& node : pickle.nodes()) budget_ += kMostRepeats * node.items.size();
  }

  IValue value_of(const PickleNode& node, int depth = 0) {
    WEFT_CHECK(depth < kMostPickleNesting, name_, ": the pickle is nested too deeply, or contains itself");
    // A small pickle can refer to its own parts so often that the tree is vast.
    const size_t cost = 1 + (node.value.isString() ? node.value.toStringRef().size() / sizeof(IValue) : 0);
    if (!seen_.insert(&node).second) {
      WEFT_CHECK(cost <= budget_, name_, ": the pickle repeats its parts too often, or contains itself");
      budget_ -= cost;
    }
    switch (node.kind) {
      case NodeKind::leaf: return node.value;
      case NodeKind::tuple: return ivalue::Tuple::create(values_of(node.items, depth));
      case NodeKind::list: return List<IValue>(values_of(node.items, depth));
      case NodeKind::dict: return dict_of(node.items, depth);
      case NodeKind::global: return dtype_of(node).raw;
      case NodeKind::call: return result_of(node, depth);
      case NodeKind::persistent_id: break;
    }
    refuse("a storage outside a tensor");
  }

 private:
  static constexpr size_t kMostRepeats = 16;

  [[noreturn]] void refuse(const std::string& what) const {
    fail(name_, ": the pickle holds ", what,
         ", and weft builds only tensors and plain containers. Save a model as its state_dict(), and a NumPy value as "
         "a float or a tensor");
  }
  void check(bool holds) const {
    WEFT_CHECK(holds, name_, ": the pickle is damaged: a tensor or a container has the wrong parts");
  }

  std::vector<IValue> values_of(const Nodes& nodes, int depth) {
    std::vector<IValue> values;
    values.reserve(nodes.size());
    for (const PickleNode* const node : nodes) values.push_back(value_of(*node, depth + 1));
    return values;
  }

  GenericDict dict_of(const Nodes& items, int depth) {
    check(items.size() % 2 == 0);
    GenericDict dict;
    for (size_t i = 0; i < items.size(); i += 2) {
      if (items[i]->kind != NodeKind::leaf) refuse("a key that is neither a string nor a number");
      const IValue key = value_of(*items[i], depth + 1);
      dict.insert_or_assign(key, value_of(*items[i + 1], depth + 1));
    }
    return dict;
  }

  StoredDtype dtype_of(const PickleNode& global) const {
    check(global.kind == NodeKind::global);
    const std::string& name = global.value.toStringRef();
    for (const auto& traits : weft::detail::kDtypeTraits) {
      if (name == storage_class(traits.dtype)) return {.raw = traits.dtype};
    }
    const optional<StoredDtype> dtype =
        name.starts_with("torch.") ? python_dtype(name.substr(name.find('.') + 1)) : nullopt;
    if (!dtype) refuse(name);
    return *dtype;
  }

  IValue result_of(const PickleNode& call, int depth) {
    const std::string& callee = call.value.toStringRef();
    const Nodes& arguments = call.arguments->items;
    if (callee == "collections.OrderedDict") return ordered_dict_of(call, depth);
    if (callee == "collections.defaultdict") return dict_of(call.items, depth);
    if (callee.starts_with("__torch__.") || callee == "argparse.Namespace") return attributes_of(call, depth);
    if (callee.starts_with("torch._utils._rebuild_tensor") || callee == "torch._utils._rebuild_parameter") {
      if (!tensors_.contains(&call)) tensors_.emplace(&call, tensor_of(callee, arguments, depth));
      return tensors_.at(&call);
    }
    // TorchScript wraps its lists and dicts to note their types.
    if (!callee.starts_with("torch.jit._pickle.") && std::ranges::count(kWrappers, callee) == 0) refuse(callee);
    check(!arguments.empty());
    return value_of(*arguments[0], depth + 1);
  }

  // Python 2 passed the items as a list of pairs.
  GenericDict ordered_dict_of(const PickleNode& call, int depth) {
    Nodes items = call.items;
    for (const PickleNode* const pairs : call.arguments->items) {
      for (const PickleNode* const pair : pairs->items) {
        check(pair->items.size() == 2);
        items.insert(items.end(), pair->items.begin(), pair->items.end());
      }
    }
    return dict_of(items, depth);
  }

  GenericDict attributes_of(const PickleNode& module, int depth) {
    if (module.state == nullptr || module.state->kind != NodeKind::dict) refuse(module.value.toStringRef());
    GenericDict attributes = dict_of(module.state->items, depth);
    // A scripted module has this flag. In libtorch's archives, whose class is `Module`, the name is the user's.
    if (const std::string& type = module.value.toStringRef();
        type.starts_with("__torch__.") && !type.ends_with(".Module"))
      attributes.erase("training");
    return attributes;
  }

  std::vector<int64_t> integers_of(const Nodes& nodes) const {
    std::vector<int64_t> integers;
    for (const PickleNode* const node : nodes) {
      check(node->value.isInt() && node->value.toInt() >= 0);
      integers.push_back(node->value.toInt());
    }
    return integers;
  }

  // The arguments are the storage, the offset, the sizes, the strides and requires_grad. Those of version 3 go on to
  // the dtype, and a last dict says whether the tensor is a conjugate or a negative view.
  Tensor tensor_of(const std::string& callee, const Nodes& arguments, int depth) {
    const auto is_true = [&](size_t at) {
      return at < arguments.size() && arguments[at]->value.isBool() && arguments[at]->value.toBool();
    };
    if (callee.ends_with("parameter")) {
      const IValue data = arguments.empty() ? IValue() : value_of(*arguments[0], depth + 1);
      check(data.isTensor());
      return data.toTensor().detach().requires_grad_(is_true(1) && isDifferentiableType(data.toTensor().dtype()));
    }
    const bool names_dtype = callee.ends_with("_v3");
    check(arguments.size() >= (names_dtype ? 7 : 4) && arguments[0]->kind == NodeKind::persistent_id);
    if (arguments.back()->kind == NodeKind::dict && !arguments.back()->items.empty())
      refuse("a conjugate or a negative view");
    // The id is "storage", its class, its key, its device and its length. The oldest files may go on to a view of it.
    const Nodes& id = arguments[0]->items[0]->items;
    check(id.size() >= 5 && id[2]->kind == NodeKind::leaf &&
          (id.size() == 5 || (id[5]->kind == NodeKind::leaf && id[5]->value.isNone())));
    const StoredDtype dtype = dtype_of(names_dtype ? *arguments[6] : *id[1]);
    const std::string key = str(id[2]->value);
    if (!storages_.contains(key)) storages_.emplace(key, find_storage_(key, dtype.raw));
    const Tensor& storage = storages_.at(key);
    const std::vector<int64_t> sizes = integers_of(arguments[2]->items);
    check(storage.dtype() == dtype.raw && bytes_for(sizes, storage.element_size()).has_value());
    const std::vector<int64_t> strides = integers_of(arguments[3]->items);
    const int64_t offset = integers_of({arguments[1]})[0];
    try {
      const Tensor tensor = dtype.widened(storage.as_strided(sizes, strides, offset));
      return tensor.detach().requires_grad_(is_true(4) && isDifferentiableType(tensor.dtype()));
    } catch (const Error& error) {
      fail(name_, ": a tensor of the storage '", key, "' is invalid: ", error.what());
    }
  }

  const std::string& name_;
  FindStorage find_storage_;
  size_t budget_;  // For the nodes that are met again.
  std::set<const PickleNode*> seen_;
  std::map<const PickleNode*, Tensor> tensors_;
  std::map<std::string, Tensor> storages_;
};

// The folder that holds the entries, whose name is the one that the file had when it was saved.
optional<std::string> top_folder(const ZipReader& archive) {
  for (const std::string& entry : archive.entry_names()) {
    const size_t slash = entry.find('/');
    if (slash != std::string::npos && entry.substr(slash) == kPickleEntry) return entry.substr(0, slash);
  }
  return nullopt;
}

}  // namespace

bool is_torch_zip(const ZipReader& archive) { return top_folder(archive).has_value(); }

IValue read_torch_zip(ZipReader& archive) {
  const optional<std::string> folder = top_folder(archive);
  WEFT_CHECK(folder, archive.name(), ": the zip archive has no data.pkl, so torch.save did not write it");
  const std::string order = *folder + "/byteorder";
  WEFT_CHECK(!archive.contains(order) || archive.read_text(order) == "little", archive.name(),
             ": the file is big-endian");
  std::istringstream text(archive.read_text(str(*folder, kPickleEntry)));
  Source source(text, archive.name());
  const Pickle pickle(source);
  const auto find_storage = [&](const std::string& key, ScalarType dtype) {
    return archive.read_tensor(str(*folder, "/data/", key), dtype);
  };
  return Rebuilder(pickle, archive.name(), find_storage).value_of(pickle.root());
}

bool is_legacy_torch_file(Source& source) { return source.starts_with(kLegacyMagic); }

IValue read_legacy_torch_file(Source& source) {
  constexpr size_t kFirstPickleBytes = 15;
  source.read(kFirstPickleBytes, "the magic number");
  const Pickle version(source);
  const Pickle machine(source);
  const Pickle pickle(source);
  const Pickle keys(source);

  // The storages come after the pickle, and only its ids say what their dtypes are.
  std::map<std::string, ScalarType> dtypes;
  for (const PickleNode& node : pickle.nodes()) {
    if (node.kind != NodeKind::persistent_id || node.items[0]->items.size() < 3) continue;
    const Nodes& id = node.items[0]->items;
    for (const auto& traits : weft::detail::kDtypeTraits) {
      if (id[1]->value.isString() && id[1]->value.toStringRef() == storage_class(traits.dtype))
        dtypes.emplace(str(id[2]->value), traits.dtype);
    }
  }
  std::map<std::string, Tensor> storages;
  for (const PickleNode* const node : keys.root().items) {
    const std::string key = str(node->value);
    const std::string what = str("the storage '", key, '\'');
    int64_t length = 0;
    std::memcpy(&length, source.read(sizeof length, what).data(), sizeof length);
    WEFT_CHECK(dtypes.contains(key) && bytes_for(length, elementSize(dtypes.at(key))), source.name(), ": ", what,
               " has no valid dtype and length");
    storages.emplace(key, source.read_tensor(length, dtypes.at(key), what));
  }
  const auto find_storage = [&](const std::string& key, ScalarType /*dtype*/) {
    WEFT_CHECK(storages.contains(key), source.name(), ": the storage '", key, "' is missing");
    return storages.at(key);
  };
  return Rebuilder(pickle, source.name(), find_storage).value_of(pickle.root());
}

}  // namespace weft::serialize
