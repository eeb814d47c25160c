// The base classes of an optimizer's options, and of the state that it keeps for a parameter.
#pragma once

#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "weft/error.hpp"
#include "weft/tensor.hpp"

namespace weft::optim {

namespace detail {
template <class Derived>
bool assign_if_possible(Derived& target, const Derived& source) {
  if constexpr (std::is_copy_assignable_v<Derived>) target = source;
  return std::is_copy_assignable_v<Derived>;
}
}  // namespace detail

/// A member of an optimizer's options or state, as a checkpoint sees it.
struct Field {
  enum class Kind : uint8_t {
    required,
    if_defined,  ///< A tensor that may be undefined.
    counter,     ///< The same, but of rank 0, and it keeps its dtype. Any other tensor is like its parameter.
  };

  const char* name;
  std::variant<bool*, int64_t*, double*, optional<int64_t>*, optional<std::string>*, Tensor*, std::vector<Tensor>*>
      value;
  Kind kind = Kind::required;
};

class OptimizerOptions {
 public:
  virtual ~OptimizerOptions() = default;

  virtual std::unique_ptr<OptimizerOptions> clone() const = 0;
  /// Becomes a copy of `other`, which has the same type. Returns false if that type cannot be assigned.
  virtual bool assign(const OptimizerOptions& /*other*/) { return false; }
  virtual double get_lr() const { fail("get_lr: these options have no learning rate"); }
  virtual void set_lr(double /*lr*/) { fail("set_lr: these options have no learning rate"); }
  /// What `Optimizer::save` and `load` keep.
  virtual std::vector<Field> fields() { fail("OptimizerOptions: these options cannot be saved; override fields()"); }

 private:
  friend class Optimizer;

  /// Completes a group's options from the optimizer's, which have the same type.
  virtual void inherit(const OptimizerOptions& /*defaults*/) {}
  /// Throws if a value is out of range.
  virtual void validate() const {}
};

template <class Derived>
class OptimizerCloneableOptions : public OptimizerOptions {  // NOLINT(bugprone-crtp-constructor-accessibility)
 public:
  std::unique_ptr<OptimizerOptions> clone() const override {
    return std::unique_ptr<OptimizerOptions>(new Derived(static_cast<const Derived&>(*this)));
  }
  bool assign(const OptimizerOptions& other) override {
    return detail::assign_if_possible(static_cast<Derived&>(*this), static_cast<const Derived&>(other));
  }
};

class OptimizerParamState {
 public:
  virtual ~OptimizerParamState() = default;

  /// The copy shares this state's tensors.
  virtual std::unique_ptr<OptimizerParamState> clone() const = 0;
  /// Becomes a copy of `other`, which has the same type. Returns false if that type cannot be assigned.
  virtual bool assign(const OptimizerParamState& /*other*/) { return false; }
  /// What `Optimizer::save` and `load` keep.
  virtual std::vector<Field> fields() {
    fail(
        "OptimizerParamState: this optimizer's state does not list what it holds; override fields(), or for "
        "weft::compare alone, tensors()");
  }
  /// Every tensor that it holds: by default, those among its fields. `weft::compare` needs them, to undo a step.
  virtual std::vector<Tensor> tensors() const;
};

template <class Derived>
class OptimizerCloneableParamState : public OptimizerParamState {  // NOLINT(bugprone-crtp-constructor-accessibility)
 public:
  std::unique_ptr<OptimizerParamState> clone() const override {
    return std::unique_ptr<OptimizerParamState>(new Derived(static_cast<const Derived&>(*this)));
  }
  bool assign(const OptimizerParamState& other) override {
    return detail::assign_if_possible(static_cast<Derived&>(*this), static_cast<const Derived&>(other));
  }
};

/// One option. It knows whether it was set, since a parameter group inherits those that were not.
template <class T>
class Setting {
 public:
  Setting(T initial) : value_(initial), initial_(std::move(initial)) {}

  T& get() { return value_; }
  const T& get() const { return value_; }
  void set(T value) {
    value_ = std::move(value);
    was_set_ = true;
  }
  void inherit(const Setting& parent) {
    // A value that differs from the initial one was assigned through `get()`, so it also counts as set.
    if (!was_set_ && value_ == initial_) *this = parent;
  }

 private:
  T value_;
  T initial_;
  bool was_set_ = false;
};

}  // namespace weft::optim

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names.

/// As `WEFT_ARG`, for a `Setting`. A default must follow.
#define WEFT_SETTING(Type, name)                              \
 public:                                                      \
  auto& name(Type value) {                                    \
    name##_.set(std::move(value));                            \
    return *this;                                             \
  }                                                           \
  const Type& name() const noexcept { return name##_.get(); } \
  Type& name() noexcept { return name##_.get(); }             \
                                                              \
 private:                                                     \
  ::weft::optim::Setting<Type> name##_

// NOLINTEND(bugprone-macro-parentheses)
