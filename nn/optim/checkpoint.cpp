// An optimizer in an archive: "param_groups.G.OPTION", and "state.P.FIELD" for the parameter at position P.
#include "nn/optim/step.hpp"
#include "weft/optim/adam.hpp"
#include "weft/optim/sgd.hpp"
#include "weft/serialize/archive.hpp"

namespace weft::optim {
namespace {

using serialize::InputArchive;
using serialize::OutputArchive;

constexpr const char* kParameterCount = "parameter_count";

class FieldWriter {
 public:
  FieldWriter(OutputArchive& archive, std::string name) : archive_(archive), name_(std::move(name)) {}

  template <class Number>
    requires std::is_arithmetic_v<Number>
  void operator()(Number* number) const {
    archive_.write(name_, IValue(*number));
  }
  template <class T>
  void operator()(optional<T>* value) const {
    if (*value) archive_.write(name_, IValue(**value));
  }
  void operator()(Tensor* tensor) const {
    if (tensor->defined()) archive_.write(name_, *tensor);
  }
  void operator()(std::vector<Tensor>* tensors) const {
    for (size_t i = 0; i < tensors->size(); ++i) archive_.write(str(name_, '.', i), (*tensors)[i]);
  }

 private:
  OutputArchive& archive_;
  std::string name_;
};

void write_fields(OutputArchive& archive, const std::string& prefix, const std::vector<Field>& fields) {
  for (const Field& field : fields) std::visit(FieldWriter(archive, str(prefix, '.', field.name)), field.value);
}

// Fills the fields of a copy at once. The archive notes whatever is wrong.
class FieldReader {
 public:
  FieldReader(InputArchive& archive, const Field& field, const Tensor& parameter, IntArrayRef shape)
      : archive_(archive), field_(field), parameter_(parameter), shape_(shape) {}

  template <class Number>
    requires std::is_arithmetic_v<Number>
  void operator()(Number* number) const {
    const Tensor stored = archive_.take(field_.name, IntArrayRef());
    if (!stored.defined()) return;
    if (stored.dtype() != dtype_of<Number>())
      return archive_.complain(field_.name, str("it must be ", dtype_name(dtype_of<Number>())));
    *number = stored.item<Number>();
  }
  void operator()(optional<int64_t>* number) const {
    number->reset();
    if (archive_.contains(field_.name)) (*this)(&number->emplace());
  }
  void operator()(optional<std::string>* text) const {
    text->reset();
    IValue stored;
    if (!archive_.try_read(field_.name, stored)) return;
    if (!stored.isString()) return archive_.complain(field_.name, "it must be a string");
    *text = stored.toStringRef();
  }
  void operator()(Tensor* tensor) const {
    if (field_.kind == Field::Kind::required || archive_.contains(field_.name)) *tensor = take(field_.name);
  }
  void operator()(std::vector<Tensor>* tensors) const {
    const auto next = [&] { return str(field_.name, '.', tensors->size()); };
    while (archive_.contains(next())) tensors->push_back(take(next()));
  }

 private:
  Tensor take(const std::string& name) const {
    const bool is_counter = field_.kind == Field::Kind::counter;
    Tensor stored = archive_.take(name, is_counter ? IntArrayRef() : shape_);
    if (!stored.defined()) return stored;
    stored = stored.to(parameter_.device(), is_counter ? stored.dtype() : parameter_.dtype());
    eval({stored});
    return stored;
  }

  InputArchive& archive_;
  const Field& field_;
  const Tensor& parameter_;
  IntArrayRef shape_;
};

void read_fields(InputArchive archive, const std::vector<Field>& fields, const Tensor& parameter = {},
                 IntArrayRef shape = {}) {
  for (const Field& field : fields) std::visit(FieldReader(archive, field, parameter, shape), field.value);
}

// A file that was saved on a GPU may have the true count of steps in "device_step", or say in "has_started" that SGD's
// only steps were cancelled.
void read_device_counts(const InputArchive& archive, std::unique_ptr<OptimizerParamState>& state,
                        const Tensor& parameter) {
  Tensor steps;
  Tensor has_started;
  read_fields(archive,
              {{"device_step", &steps, Field::Kind::counter}, {"has_started", &has_started, Field::Kind::counter}},
              parameter);
  if (int64_t* const count = step_count_of(*state); count != nullptr && steps.defined()) *count = steps.item<int64_t>();
  const bool is_of_sgd = dynamic_cast<SGDParamState*>(state.get()) != nullptr;
  if (is_of_sgd && has_started.defined() && !has_started.is_nonzero()) state.reset();
}

// In the same object if that can be done, since the program may hold a reference to it.
void set_options(OptimizerParamGroup& group, const OptimizerOptions& options) {
  if (!group.options().assign(options)) group.set_options(options.clone());
}

}  // namespace

void Optimizer::save(OutputArchive& archive) const {
  const State& states = state();
  size_t position = 0;
  for (size_t index = 0; index < param_groups_.size(); ++index) {
    const OptimizerParamGroup& group = param_groups_[index];
    const std::string prefix = str("param_groups.", index);
    write_fields(archive, prefix, group.options().clone()->fields());
    archive.write(str(prefix, '.', kParameterCount), IValue(group.params().size()));
    for (const Tensor& parameter : group.params()) {
      const auto state = states.find(state_key(parameter));
      if (state != states.end() && state->second != nullptr)
        write_fields(archive, str("state.", position), state->second->clone()->fields());
      ++position;
    }
  }
}

void Optimizer::load(InputArchive& archive) {
  const auto load_options = [&](InputArchive stored, OptimizerParamGroup& group) {
    const std::unique_ptr<OptimizerOptions> options = group.options().clone();
    int64_t count = std::ssize(group.params());
    read_fields(stored, options->fields());
    read_fields(stored, {{kParameterCount, &count}});
    // In Python, AdamW is Adam with this option.
    if (IValue is_decoupled; dynamic_cast<const AdamWOptions*>(options.get()) != nullptr)
      stored.try_read("decoupled_weight_decay", is_decoupled);
    if (count != std::ssize(group.params()))
      stored.complain(kParameterCount, str("it is ", count, ", but the group has ", group.params().size()));
    try {
      options->validate();
    } catch (const Error& error) {
      stored.complain("", error.what());
    }
    stored.on_failure([&group, old = std::shared_ptr(group.options().clone())] { set_options(group, *old); });
    set_options(group, *options);
  };

  archive.restore([&] {
    const auto states = std::make_shared<State>();
    size_t position = 0;
    for (size_t index = 0; index < param_groups_.size(); ++index) {
      load_options(archive.nested(str("param_groups.", index)), param_groups_[index]);
      for (const Tensor& parameter : param_groups_[index].params()) {
        InputArchive stored;
        if (!archive.try_read(str("state.", position++), stored)) continue;
        std::unique_ptr<OptimizerParamState> state = new_state();
        read_fields(stored, state->fields(), parameter, state_shape(parameter));
        read_device_counts(stored, state, parameter);
        if (state != nullptr) (*states)[state_key(parameter)] = std::move(state);
      }
    }
    state().swap(*states);
    archive.on_failure([this, states] { state_.swap(*states); });
  });
}

}  // namespace weft::optim
