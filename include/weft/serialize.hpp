// Saving and loading. Whatever it is called, a saved file is safetensors, under the names that PyTorch gives
// parameters.
#pragma once

#include <cmath>
#include "weft/random_state.hpp"
#include "weft/serialize/archive.hpp"
#include "weft/serialize/npy.hpp"
#include "weft/serialize/pickle.hpp"

namespace weft {
namespace serialize {

/// A module, an optimizer, a scheduler or a sampler, or anything else with `save` and `load` methods; or a pointer to
/// one.
template <class T>
concept Saves = requires(const T& part, OutputArchive& archive) { part.save(archive); };
template <class T>
concept PointsToSaves = requires(const T& part, OutputArchive& archive) { part->save(archive); };

template <Saves T>
OutputArchive& operator<<(OutputArchive& archive, const T& part) {
  part.save(archive);
  return archive;
}
template <Saves T>
InputArchive& operator>>(InputArchive& archive, T& part) {
  archive.restore([&] { part.load(archive); });
  return archive;
}

template <PointsToSaves T>
OutputArchive& operator<<(OutputArchive& archive, const T& part) {
  WEFT_CHECK(part, "save: the holder or pointer is empty");
  return archive << *part;
}
template <PointsToSaves T>
InputArchive& operator>>(InputArchive& archive, const T& part) {
  WEFT_CHECK(part, "load: the holder or pointer is empty; construct what it should hold first");
  T shared = part;  // NOLINT(performance-unnecessary-copy-initialization): a const holder gives a const module.
  return archive >> *shared;
}

/// A lone tensor is named "0", and loads from any file that holds only one. Those of a list are named by position.
OutputArchive& operator<<(OutputArchive& archive, const Tensor& tensor);
InputArchive& operator>>(InputArchive& archive, Tensor& tensor);
OutputArchive& operator<<(OutputArchive& archive, const std::vector<Tensor>& tensors);
InputArchive& operator>>(InputArchive& archive, std::vector<Tensor>& tensors);
/// Loading gives every tensor of the file.
OutputArchive& operator<<(OutputArchive& archive, const OrderedDict<std::string, Tensor>& tensors);
InputArchive& operator>>(InputArchive& archive, OrderedDict<std::string, Tensor>& tensors);
OutputArchive& operator<<(OutputArchive& archive, const RandomState& state);
InputArchive& operator>>(InputArchive& archive, RandomState& state);
OutputArchive& operator<<(OutputArchive& archive, int64_t number);
InputArchive& operator>>(InputArchive& archive, int64_t& number);
/// Only whole numbers load again, so any other is refused, not cut short.
template <std::floating_point Real>
OutputArchive& operator<<(OutputArchive& archive, Real number) {
  WEFT_CHECK(number == std::trunc(number) && std::abs(number) < 0x1p63, "save: ", number,
             " is not a whole number that int64 holds; save it as a tensor");
  return archive << static_cast<int64_t>(number);
}

/// Within `restore`, for a `part` that outlives it. One that has a `load` method undoes its own changes.
template <class Part>
void load_or_put_back(InputArchive& archive, Part& part) {
  if constexpr (!Saves<Part> && !PointsToSaves<Part> && std::copyable<Part>) archive.put_back_on_failure(part);
  archive >> part;
}

}  // namespace serialize

/// `destination` is a path, which is replaced in one step, or a stream.
template <class Value, class Destination>
void save(const Value& value, Destination&& destination) {
  serialize::OutputArchive archive;
  archive << value;
  archive.save_to(std::forward<Destination>(destination));
}

/// `source` is what `InputArchive::load_from` takes. Unless the file holds just what `value` needs, this changes
/// nothing, and throws an error that lists the names that are missing, extra or of the wrong shape.
template <class Value, class... Source>
void load(Value& value, Source&&... source) {
  serialize::InputArchive archive;
  archive.load_from(std::forward<Source>(source)...);
  archive.restore([&] { serialize::load_or_put_back(archive, value); }, serialize::InputArchive::Extras::refused);
}

/// Python's `load_state_dict(strict=False)`. It loads those names under `prefix` that both `value` and the file have,
/// and returns the rest. A tensor of the wrong shape still throws, and nothing changes.
template <class Value, class Source>
serialize::UnmatchedNames load_matching(Value& value, Source&& source, const std::string& prefix = {}) {
  serialize::InputArchive whole;
  whole.load_from(std::forward<Source>(source));
  serialize::InputArchive archive = whole.nested(prefix.ends_with('.') ? prefix.substr(0, prefix.size() - 1) : prefix);
  WEFT_CHECK(!archive.keys().empty(), "load_matching: no name begins with '", prefix, "'. The first is '",
             whole.keys().empty() ? "" : whole.keys().front(), '\'');
  return archive.restore_matching([&] { serialize::load_or_put_back(archive, value); });
}

/// Everything that a run needs to resume, in one file, so that all its parts are from the same step.
///
///     Checkpoint checkpoint;
///     checkpoint.add("model", model).add("optimizer", optimizer).add("step", step).add_random_state();
///     save(checkpoint, "run.safetensors");
class Checkpoint {
 public:
  /// `part` is anything that `save` takes, and must outlive the checkpoint. Its names begin with `name`.
  template <class Part>
  Checkpoint& add(std::string name, Part& part) {
    parts_.push_back({std::move(name), [&part](serialize::OutputArchive& archive) { archive << part; },
                      [&part](serialize::InputArchive& archive) { serialize::load_or_put_back(archive, part); }});
    return *this;
  }
  /// The process's random stream.
  Checkpoint& add_random_state(std::string name = "random");

  void save(serialize::OutputArchive& archive) const;
  void load(serialize::InputArchive& archive) const;

 private:
  struct Entry {
    std::string name;
    std::function<void(serialize::OutputArchive&)> save;
    std::function<void(serialize::InputArchive&)> load;
  };

  std::vector<Entry> parts_;
};

}  // namespace weft
