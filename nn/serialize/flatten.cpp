#include "nn/serialize/flatten.hpp"

#include <algorithm>
#include <array>

#include "weft/serialize/archive.hpp"

namespace weft::serialize {
namespace {

bool is_optimizer(const GenericDict& dict) {
  return dict.contains("state") && dict.at("state").isGenericDict() && dict.contains("param_groups");
}

std::vector<IValue> elements_of(const IValue& list_or_tuple) {
  return list_or_tuple.isList() ? list_or_tuple.toList().vec() : list_or_tuple.toTupleRef().elements();
}

// libtorch keeps a list as the entries "NAME/size", "NAME/0" and so on.
std::vector<IValue> numbered_entries(const GenericDict& dict, const std::string& name) {
  std::vector<IValue> entries;
  while (dict.contains(str(name, '/', entries.size()))) entries.push_back(dict.at(str(name, '/', entries.size())));
  return entries;
}

// Python's choices of kernel, its labels, and its schedulers' notes. None of them changes a step.
constexpr auto kPassedOver = std::to_array<std::string_view>({"params", "param_names", "name", "foreach", "fused",
                                                              "capturable", "differentiable", "initial_lr", "max_lr",
                                                              "min_lr", "swa_lr", "base_momentum", "max_momentum"});

// An option that weft lacks is left out while it is off. If it is on, loading reports it.
GenericDict options_in_weft(const GenericDict& options) {
  GenericDict kept;
  for (const auto& item : options) {
    const std::string key = str(item.key());
    const IValue& value = item.value();
    const bool is_off = (key == "maximize" || key == "decoupled_weight_decay") && !value.toBool();
    if (is_off || std::ranges::count(kPassedOver, key) > 0) continue;
    if (key == "betas") {
      for (int number = 1; const IValue& beta : elements_of(value))
        kept.insert(str("beta", number++), beta.toScalar().toDouble());
    } else if (value.isTensor()) {
      kept.insert(key, value.toTensor().item<double>());
    } else {
      // Python's `weight_decay=0` is an integer.
      kept.insert(key, value.isInt() ? IValue(value.toScalar().toDouble()) : value);
    }
  }
  return kept;
}

// Python keeps the count of steps in a float tensor.
GenericDict state_in_weft(const GenericDict& state) {
  GenericDict copy = state.copy();
  if (copy.contains("step") && copy.at("step").isTensor())
    copy.insert_or_assign("step", copy.at("step").toTensor().item<int64_t>());
  return copy;
}

// Both name each parameter by an id, and weft by its position.
GenericDict optimizer_in_weft(const GenericDict& optimizer) {
  const IValue& stored_groups = optimizer.at("param_groups");
  const bool is_from_python = stored_groups.isList();
  const GenericDict stored_states = optimizer.at("state").toGenericDict();
  List<IValue> groups;
  GenericDict states;
  int64_t position = 0;
  for (const IValue& each : is_from_python ? stored_groups.toList().vec()
                                           : numbered_entries(stored_groups.toGenericDict(), "param_groups")) {
    const GenericDict group = each.toGenericDict();
    const std::vector<IValue> ids =
        is_from_python ? group.at("params").toList().vec() : numbered_entries(group, "params");
    const GenericDict options = options_in_weft(is_from_python ? group : group.at("options").toGenericDict());
    options.insert("parameter_count", ids.size());
    groups.push_back(options);
    for (const IValue& id : ids) {
      if (stored_states.contains(id)) states.insert(position, state_in_weft(stored_states.at(id).toGenericDict()));
      ++position;
    }
  }
  GenericDict result = optimizer.copy();
  result.erase("pytorch_version");
  result.insert_or_assign("param_groups", groups);
  result.insert_or_assign("state", states);
  return result;
}

void flatten_into(OutputArchive& archive, const std::string& name, const IValue& value) {
  constexpr size_t kLongestName = 4096;
  WEFT_CHECK(name.size() <= kLongestName, "a name is too long");
  const auto add_part = [&](const IValue& key, const IValue& part) {
    flatten_into(archive, name.empty() ? str(key) : str(name, '.', key), part);
  };
  if (value.isGenericDict()) {
    const GenericDict dict = value.toGenericDict();
    for (const auto& item : is_optimizer(dict) ? optimizer_in_weft(dict) : dict) add_part(item.key(), item.value());
  } else if (value.isList() || value.isTuple()) {
    for (int64_t position = 0; const IValue& part : elements_of(value)) add_part(position++, part);
  } else if (!value.isNone()) {
    const bool is_dtype =
        !value.isTensor() && !value.isString() && !value.isBool() && !value.isInt() && !value.isDouble();
    archive.write(name.empty() ? "0" : name, is_dtype ? IValue(std::string(dtype_name(value.toScalarType()))) : value);
  }
}

}  // namespace

Entries flattened(const IValue& root, const std::string& name) {
  OutputArchive archive;
  try {
    flatten_into(archive, {}, root);
  } catch (const Error& error) {
    fail(name, ": cannot name the parts of the checkpoint: ", error.what());
  }
  return archive.values();
}

}  // namespace weft::serialize
