// The base class of layers and models.
#pragma once

#include <functional>
#include <iosfwd>
#include <memory>
#include <string>
#include <vector>

#include "weft/module_path.hpp"
#include "weft/nn/module_holder.hpp"
#include "weft/ordered_dict.hpp"
#include "weft/tensor.hpp"

namespace weft::serialize {
class InputArchive;
class OutputArchive;
}  // namespace weft::serialize

namespace weft::nn {
namespace detail {

template <class Derived, class Base>
class Cloning;

/// What the names of weft's modules begin with. <torch/torch.h> makes it "torch".
inline constinit const char* printed_namespace = "weft";

}  // namespace detail

/// A tree of named parameters, buffers and submodules. A subclass registers them in its constructor, and adds a
/// `forward` of any signature. Lists run parents first, then in the order of registration; names join with dots.
class Module : public std::enable_shared_from_this<Module> {
 public:
  using ModuleApplyFunction = std::function<void(Module&)>;
  using ConstModuleApplyFunction = std::function<void(const Module&)>;
  using NamedModuleApplyFunction = std::function<void(const std::string&, Module&)>;
  using ConstNamedModuleApplyFunction = std::function<void(const std::string&, const Module&)>;
  using ModulePointerApplyFunction = std::function<void(const std::shared_ptr<Module>&)>;
  using NamedModulePointerApplyFunction = std::function<void(const std::string&, const std::shared_ptr<Module>&)>;

  Module();
  explicit Module(std::string name);
  Module(const Module& other);
  Module(Module&& other) noexcept;
  Module& operator=(const Module& other);
  Module& operator=(Module&& other) noexcept;
  virtual ~Module();

  /// The name given to the constructor, or else the name of the class.
  const std::string& name() const noexcept;

  /// A deep copy, on `device` if one is given. It throws unless every module of the tree is weft's or is `Cloneable`.
  virtual std::shared_ptr<Module> clone(const optional<Device>& device = nullopt) const;

  // ---- Registration: a name must be new, not empty and free of dots ----

  /// An undefined tensor keeps the name, but appears in no list.
  Tensor& register_parameter(std::string name, Tensor tensor, bool requires_grad = true);
  /// A buffer is state that is not trained, such as a running mean.
  Tensor& register_buffer(std::string name, Tensor tensor);
  template <class ModuleType>
  std::shared_ptr<ModuleType> register_module(std::string name, std::shared_ptr<ModuleType> module) {
    add_child(std::move(name), module);
    return module;
  }
  template <class ModuleType>
  std::shared_ptr<ModuleType> register_module(std::string name, const ModuleHolder<ModuleType>& holder) {
    return register_module(std::move(name), holder.ptr());
  }
  /// These two throw unless the name is a submodule's.
  template <class ModuleType>
  std::shared_ptr<ModuleType> replace_module(const std::string& name, std::shared_ptr<ModuleType> module) {
    replace_child(name, module);
    return module;
  }
  template <class ModuleType>
  std::shared_ptr<ModuleType> replace_module(const std::string& name, const ModuleHolder<ModuleType>& holder) {
    return replace_module(name, holder.ptr());
  }
  void unregister_module(const std::string& name);

  // ---- Contents ----

  std::vector<Tensor> parameters(bool recurse = true) const;
  OrderedDict<std::string, Tensor> named_parameters(bool recurse = true) const;
  std::vector<Tensor> buffers(bool recurse = true) const;
  OrderedDict<std::string, Tensor> named_buffers(bool recurse = true) const;
  /// Direct submodules only.
  std::vector<std::shared_ptr<Module>> children() const;
  OrderedDict<std::string, std::shared_ptr<Module>> named_children() const;
  /// The whole tree. To be included itself, this module must be owned by a holder or a `shared_ptr`.
  std::vector<std::shared_ptr<Module>> modules(bool include_self = true) const;
  OrderedDict<std::string, std::shared_ptr<Module>> named_modules(const std::string& name_prefix = {},
                                                                  bool include_self = true) const;

  /// Calls `function` on this module and on every one below it.
  void apply(const ModuleApplyFunction& function);
  void apply(const ConstModuleApplyFunction& function) const;
  void apply(const ModulePointerApplyFunction& function) const;
  void apply(const NamedModuleApplyFunction& function, const std::string& name_prefix = {});
  void apply(const ConstNamedModuleApplyFunction& function, const std::string& name_prefix = {}) const;
  void apply(const NamedModulePointerApplyFunction& function, const std::string& name_prefix = {}) const;

  /// This module as a `Linear` (or a `LinearImpl`), say; null if it is something else.
  template <class ModuleType>
  auto* as() noexcept {
    if constexpr (requires { typename ModuleType::ContainedType; }) {
      return dynamic_cast<typename ModuleType::ContainedType*>(this);
    } else {
      return dynamic_cast<ModuleType*>(this);
    }
  }
  template <class ModuleType>
  const auto* as() const noexcept {
    return const_cast<Module*>(this)->as<ModuleType>();
  }

  // ---- Changes to the whole tree ----

  virtual void train(bool on = true);
  void eval() { train(false); }
  virtual bool is_training() const noexcept { return is_training_; }

  /// Converts parameters, their gradients and buffers. Every handle to them, an optimizer's too, sees the change.
  /// `non_blocking` is a tuning hint.
  virtual void to(Device device, Dtype dtype, bool non_blocking = false);
  virtual void to(Dtype dtype, bool non_blocking = false);
  virtual void to(Device device, bool non_blocking = false);

  /// Makes the gradients undefined, or else fills them with zeros.
  virtual void zero_grad(bool set_to_none = true);

  /// Parameters and buffers, under the names that `named_parameters()` and `named_buffers()` give them.
  virtual void save(serialize::OutputArchive& archive) const;
  /// Changes nothing unless every one of them is there, in its shape. Each keeps its dtype and device.
  virtual void load(serialize::InputArchive& archive);

  /// Prints this module alone, on one line. `<<` adds the submodules.
  virtual void pretty_print(std::ostream& stream) const;

  /// While the result lives, the ops that this thread records belong to this module. A holder's call operator,
  /// `Sequential` and weft's layers do this themselves; a `forward` of yours that is called by name may begin with it.
  [[nodiscard]] weft::detail::ModuleScope forward_scope() const { return weft::detail::ModuleScope(path_); }

 protected:
  OrderedDict<std::string, Tensor> parameters_;

 private:
  using TensorDict = OrderedDict<std::string, Tensor>;

  friend std::ostream& operator<<(std::ostream& stream, const Module& module);

  template <class Derived, class Base>
  friend class detail::Cloning;

  // Makes this module a deep copy of `other`, in place, since its parent may hold it by its own type.
  virtual void become_clone_of(const Module& other, const optional<Device>& device);
  // The two halves of a clone. In between, `reset()` registers fresh tensors and submodules.
  void clear_registrations();
  void copy_contents(const Module& source, const optional<Device>& device);

  void add_child(std::string name, std::shared_ptr<Module> child);
  void replace_child(const std::string& name, std::shared_ptr<Module> child);
  void adopt(const std::string& name, const std::shared_ptr<Module>& child) const;
  std::shared_ptr<Module> shared_self() const;
  void visit_descendants(const NamedModulePointerApplyFunction& visit, const std::string& prefix) const;
  TensorDict gather(TensorDict Module::* member, bool recurse) const;
  void convert_own_tensors(const std::function<Tensor(const Tensor&)>& convert) const;
  void print_tree(std::ostream& stream, const std::string& indent) const;

  TensorDict buffers_;
  OrderedDict<std::string, std::shared_ptr<Module>> children_;
  optional<std::string> name_;
  weft::detail::ModulePath path_;
  bool is_training_ = true;
};

std::ostream& operator<<(std::ostream& stream, const Module& module);

}  // namespace weft::nn
