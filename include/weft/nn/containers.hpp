// Modules that hold other modules, or a function. Unless it is given a name, a submodule's name is its position.
#pragma once

#include "weft/nn/any_module.hpp"
#include "weft/nn/layer.hpp"

namespace weft::nn {

/// For `Sequential({{"first", Linear(2, 3)}, {"second", ReLU()}})`.
struct NamedAnyModule {
  template <class Given>
  NamedAnyModule(std::string given_name, Given&& given)
      : name(std::move(given_name)), module(std::forward<Given>(given)) {}

  std::string name;
  AnyModule module;
};

namespace detail {

/// What `Sequential` and `ModuleList` have in common. An `Item` is an `AnyModule` or a pointer to a module.
template <class Item>
class ModuleSequence : public Module {
 public:
  size_t size() const noexcept { return items_.size(); }
  bool is_empty() const noexcept { return items_.empty(); }
  void reset() {}
  auto begin() { return items_.begin(); }
  auto end() { return items_.end(); }
  auto begin() const { return items_.begin(); }
  auto end() const { return items_.end(); }
  /// These throw if there is no such module, or if it is not a `T`.
  std::shared_ptr<Module> ptr(size_t index) const { return pointer_in(ArrayRef(items_.data(), size()).at(index)); }
  std::shared_ptr<Module> operator[](size_t index) const { return ptr(index); }
  template <class T>
  std::shared_ptr<T> ptr(size_t index) const {
    return module_as<T>(ptr(index));
  }
  template <class T>
  T& at(size_t index) const {
    return *ptr<T>(index);
  }

 protected:
  std::vector<Item>& items() { return items_; }
  const std::vector<Item>& items() const { return items_; }

 private:
  static std::shared_ptr<Module> pointer_in(const AnyModule& item) { return item.ptr(); }
  static std::shared_ptr<Module> pointer_in(std::shared_ptr<Module> item) { return item; }

  std::vector<Item> items_;
};

}  // namespace detail

/// Passes each module's result to the next.
class SequentialImpl : public detail::Cloning<SequentialImpl, detail::ModuleSequence<AnyModule>> {
 public:
  template <class... Modules>
    requires((detail::ModuleLike<Modules> || std::same_as<std::remove_cvref_t<Modules>, AnyModule>) && ...)
  explicit SequentialImpl(Modules&&... modules) {
    (push_back(std::forward<Modules>(modules)), ...);
  }
  explicit SequentialImpl(std::initializer_list<NamedAnyModule> modules);

  /// A module, a holder of one, a `shared_ptr` to one, or an `AnyModule`.
  template <class Given>
  void push_back(Given&& module) {
    add(std::to_string(size()), AnyModule(std::forward<Given>(module)));
  }
  template <class Given>
  void push_back(std::string name, Given&& module) {
    add(std::move(name), AnyModule(std::forward<Given>(module)));
  }
  template <class Container>
  void extend(const Container& modules) {
    for (const auto& module : modules) push_back(module);
  }

  /// The arguments go to the first module. `Result` is what the last returns.
  template <class Result = Tensor, class... Arguments>
  Result forward(Arguments&&... arguments) const {
    WEFT_CHECK(!is_empty(), "Sequential: there is no module to call");
    AnyValue value = items().front().any_forward(std::forward<Arguments>(arguments)...);
    for (size_t i = 1; i < size(); ++i) value = items()[i].any_forward(std::move(value));
    return std::move(value.get<Result>());
  }

  std::shared_ptr<Module> clone(const optional<Device>& device = nullopt) const override;
  void pretty_print(std::ostream& stream) const override;

 private:
  void add(std::string name, AnyModule module);
};

class Sequential : public ModuleHolder<SequentialImpl> {
 public:
  using ModuleHolder::ModuleHolder;
  using Impl = SequentialImpl;

  Sequential() = default;
  Sequential(std::initializer_list<NamedAnyModule> modules);
};

/// A list with no `forward` of its own: `list[i]->as<Linear>()->forward(x)`.
class ModuleListImpl : public detail::Cloning<ModuleListImpl, detail::ModuleSequence<std::shared_ptr<Module>>> {
 public:
  template <detail::ModuleLike... Modules>
  explicit ModuleListImpl(Modules&&... modules) {
    (push_back(std::forward<Modules>(modules)), ...);
  }

  template <detail::ModuleLike Given>
  void push_back(Given&& module) {
    insert(size(), std::forward<Given>(module));
  }
  /// The modules after it take new names.
  template <detail::ModuleLike Given>
  void insert(size_t index, Given&& module) {
    add(index, detail::shared_module(std::forward<Given>(module)));
  }
  template <class Container>
  void extend(const Container& modules) {
    for (const auto& module : modules) push_back(module);
  }

  std::shared_ptr<Module> clone(const optional<Device>& device = nullopt) const override;
  void pretty_print(std::ostream& stream) const override;

 private:
  void add(size_t index, const std::shared_ptr<Module>& module);
};
WEFT_MODULE(ModuleList);

/// Modules by name, in the order of insertion. It has no `forward` of its own.
class ModuleDictImpl : public detail::Cloning<ModuleDictImpl, Module> {
 public:
  using Items = std::vector<std::pair<std::string, std::shared_ptr<Module>>>;

  ModuleDictImpl() = default;
  explicit ModuleDictImpl(const Items& modules);
  explicit ModuleDictImpl(const OrderedDict<std::string, std::shared_ptr<Module>>& modules);

  Items items() const;
  std::vector<std::string> keys() const;
  std::vector<std::shared_ptr<Module>> values() const;
  auto begin() const { return modules_.begin(); }
  auto end() const { return modules_.end(); }
  size_t size() const noexcept { return modules_.size(); }
  bool empty() const noexcept { return modules_.is_empty(); }
  bool contains(const std::string& key) const noexcept;

  /// These throw if there is no such module, or if it is not a `T`.
  std::shared_ptr<Module> operator[](const std::string& key) const { return modules_[key]; }
  template <class T>
  T& at(const std::string& key) const {
    return *detail::module_as<T>(modules_[key]);
  }

  /// A module replaces one of the same name.
  void update(const Items& modules);
  template <class Container>
  void update(const Container& modules) {
    for (const auto& item : modules) update(Items{{item.key(), item.value()}});
  }
  /// What is removed is no longer a submodule.
  std::shared_ptr<Module> pop(const std::string& key);
  void clear();

  void reset() {}
  std::shared_ptr<Module> clone(const optional<Device>& device = nullopt) const override;
  void pretty_print(std::ostream& stream) const override;

 private:
  OrderedDict<std::string, std::shared_ptr<Module>> modules_{"ModuleDict: the key"};
};
WEFT_MODULE(ModuleDict);

/// A function as a module: `Functional(weft::leaky_relu, 0.2)`. Further arguments follow the input.
class FunctionalImpl : public detail::Cloning<FunctionalImpl, detail::Printed> {
 public:
  template <class Function, class... Arguments>
    requires std::is_invocable_r_v<Tensor, Function&, Tensor&, Arguments&...>
  explicit FunctionalImpl(Function function, Arguments... arguments)
      // NOLINTNEXTLINE(performance-unnecessary-value-param): the function may take a `Tensor&`.
      : function_([=](Tensor input) mutable { return function(input, arguments...); }) {}

  Tensor forward(Tensor input) const {
    const auto scope = forward_scope();
    return function_(std::move(input));
  }

 private:
  std::function<Tensor(Tensor)> function_;
};
WEFT_MODULE(Functional);

WEFT_PLAIN_LAYER(Identity, std::identity());

}  // namespace weft::nn
