// How tensors, lists, numbers and checkpoints are laid out in an archive.
#include <bit>

#include "weft/serialize.hpp"

namespace weft {
namespace serialize {

OutputArchive& operator<<(OutputArchive& archive, const Tensor& tensor) {
  archive.write("0", tensor);
  return archive;
}

InputArchive& operator>>(InputArchive& archive, Tensor& tensor) {
  const std::vector<std::string> names = archive.tensor_names();
  archive.restore([&] {
    const Tensor stored = archive.take(names.size() == 1 ? names.front() : "0");
    if (stored.defined()) archive.assign(stored, tensor);
  });
  return archive;
}

OutputArchive& operator<<(OutputArchive& archive, const std::vector<Tensor>& tensors) {
  for (size_t i = 0; i < tensors.size(); ++i) archive.write(std::to_string(i), tensors[i]);
  return archive;
}

// As in libtorch, the list grows by what is loaded.
InputArchive& operator>>(InputArchive& archive, std::vector<Tensor>& tensors) {
  archive.restore([&] {
    for (size_t i = 0; archive.contains(std::to_string(i)); ++i) tensors.push_back(archive.take(std::to_string(i)));
  });
  return archive;
}

OutputArchive& operator<<(OutputArchive& archive, const OrderedDict<std::string, Tensor>& tensors) {
  for (const auto& item : tensors) archive.write(item.key(), item.value());
  return archive;
}

InputArchive& operator>>(InputArchive& archive, OrderedDict<std::string, Tensor>& tensors) {
  archive.restore([&] {
    OrderedDict<std::string, Tensor> stored;
    for (const std::string& name : archive.tensor_names()) stored.insert(name, archive.take(name));
    tensors = std::move(stored);
  });
  return archive;
}

OutputArchive& operator<<(OutputArchive& archive, const RandomState& state) {
  archive.write("position", IValue(std::bit_cast<int64_t>(state.position)));
  return archive;
}

InputArchive& operator>>(InputArchive& archive, RandomState& state) {
  archive.restore([&] {
    if (const optional<int64_t> position = archive.take_integer("position"))
      state.position = std::bit_cast<uint64_t>(*position);
  });
  return archive;
}

OutputArchive& operator<<(OutputArchive& archive, int64_t number) {
  archive.write("value", IValue(number));
  return archive;
}

InputArchive& operator>>(InputArchive& archive, int64_t& number) {
  // In a checkpoint from Python, a number has no name of its own below its key.
  archive.restore([&] { number = archive.take_integer(archive.contains("") ? "" : "value").value_or(number); });
  return archive;
}

}  // namespace serialize

Checkpoint& Checkpoint::add_random_state(std::string name) {
  const auto load_stream = [](serialize::InputArchive& archive) {
    RandomState state = get_rng_state();
    archive.on_failure([state] { set_rng_state(state); });
    archive >> state;
    set_rng_state(state);
  };
  parts_.push_back({.name = std::move(name),
                    .save = [](serialize::OutputArchive& archive) { archive << get_rng_state(); },
                    .load = load_stream});
  return *this;
}

void Checkpoint::save(serialize::OutputArchive& archive) const {
  for (const Entry& part : parts_) {
    serialize::OutputArchive nested;
    part.save(nested);
    archive.write(part.name, nested);
  }
}

void Checkpoint::load(serialize::InputArchive& archive) const {
  archive.restore([&] {
    for (const Entry& part : parts_) {
      serialize::InputArchive nested = archive.nested(part.name);
      part.load(nested);
    }
  });
}

}  // namespace weft
