#include "weft/nn/module.hpp"

#include <mutex>
#include <ostream>
#include <typeindex>
#include <unordered_map>

#include "nn/clear_gradient.hpp"
#include "nn/modules/demangle.hpp"
#include "weft/autograd.hpp"
#include "weft/graph.hpp"
#include "weft/serialize/archive.hpp"

namespace weft::nn {
namespace {

// Kept by class, not by object, so that `name()` may be called from any thread, and from a base's constructor.
const std::string& class_name(std::type_index type) {
  static std::mutex mutex;
  // Never destroyed, since a static object's destructor may call this.
  static auto* const names = new std::unordered_map<std::type_index, std::string>();
  const std::scoped_lock lock(mutex);
  const auto [entry, is_new] = names->try_emplace(type);
  if (is_new) {
    entry->second = demangle(type.name());
    if (entry->second.starts_with("weft::nn::"))
      entry->second.replace(0, entry->second.find(':'), detail::printed_namespace);
  }
  return entry->second;
}

std::string join_names(const std::string& prefix, const std::string& name) {
  return prefix.empty() ? name : prefix + '.' + name;
}

void check_name(const char* caller, const std::string& name) {
  WEFT_CHECK(!name.empty(), caller, ": the name is empty");
  WEFT_CHECK(name.find('.') == std::string::npos, caller, ": the name '", name, "' contains a dot");
}

void name_for_dumps(const Tensor& tensor, const std::string& path) {
  if (tensor.defined()) named(tensor, path);
}

}  // namespace

Module::Module() : parameters_("Parameter"), buffers_("Buffer"), children_("Submodule") {}
Module::Module(std::string name) : Module() { name_ = std::move(name); }
Module::Module(const Module& other) = default;
Module::Module(Module&& other) noexcept = default;
Module& Module::operator=(const Module& other) = default;
Module& Module::operator=(Module&& other) noexcept = default;
Module::~Module() = default;

const std::string& Module::name() const noexcept { return name_ ? *name_ : class_name(typeid(*this)); }

std::shared_ptr<Module> Module::clone(const optional<Device>& /*device*/) const {
  fail("clone: ", name(), " cannot be cloned; derive it from nn::Cloneable, and register its parts in reset()");
}

void Module::become_clone_of(const Module& other, const optional<Device>& device) {
  fail("clone: ", other.clone(device)->name(), " is a submodule, so it must derive from nn::Cloneable");
}

void Module::clear_registrations() {
  parameters_.clear();
  buffers_.clear();
  children_.clear();
}

void Module::copy_contents(const Module& source, const optional<Device>& device) {
  WEFT_CHECK(parameters_.size() == source.parameters_.size() && buffers_.size() == source.buffers_.size() &&
                 children_.size() == source.children_.size(),
             "clone: the reset() of ", name(), " must register each of its parameters, buffers and submodules");
  const NoGradGuard no_grad;
  for (TensorDict Module::* const member : {&Module::parameters_, &Module::buffers_}) {
    for (const auto& item : source.gather(member, /*recurse=*/false))
      (this->*member)[item.key()].set_data(item->to(device.value_or(item->device())).clone());
  }
  for (const auto& child : source.children_) children_[child.key()]->become_clone_of(*child.value(), device);
}

Tensor& Module::register_parameter(std::string name, Tensor tensor, bool requires_grad) {
  check_name("register_parameter", name);
  if (tensor.defined()) tensor.set_requires_grad(requires_grad);
  name_for_dumps(tensor, join_names(path_.text(), name));
  return parameters_.insert(std::move(name), std::move(tensor));
}

Tensor& Module::register_buffer(std::string name, Tensor tensor) {
  check_name("register_buffer", name);
  name_for_dumps(tensor, join_names(path_.text(), name));
  return buffers_.insert(std::move(name), std::move(tensor));
}

void Module::add_child(std::string name, std::shared_ptr<Module> child) {
  adopt(name, child);
  children_.insert(std::move(name), std::move(child));
}

void Module::replace_child(const std::string& name, std::shared_ptr<Module> child) {
  adopt(name, child);
  children_[name] = std::move(child);
}

void Module::unregister_module(const std::string& name) { children_.erase(name); }

void Module::adopt(const std::string& name, const std::shared_ptr<Module>& child) const {
  check_name("register_module", name);
  WEFT_CHECK(child != nullptr, "register_module: '", name, "' is null");
  bool makes_cycle = false;
  child->apply([&](const std::string&, Module& module) { makes_cycle = makes_cycle || &module == this; }, name);
  WEFT_CHECK(!makes_cycle, "register_module: '", name, "' would make the module contain itself");
  // Trees are mostly built from the leaves up, so each registration renames everything below it.
  const auto rename = [](const std::string& path, Module& module) {
    module.path_ = weft::detail::ModulePath(path);
    for (const TensorDict* const tensors : {&module.parameters_, &module.buffers_}) {
      for (const auto& item : *tensors) name_for_dumps(item.value(), join_names(path, item.key()));
    }
  };
  child->apply(rename, join_names(path_.text(), name));
}

std::vector<Tensor> Module::parameters(bool recurse) const { return named_parameters(recurse).values(); }
Module::TensorDict Module::named_parameters(bool recurse) const { return gather(&Module::parameters_, recurse); }
std::vector<Tensor> Module::buffers(bool recurse) const { return named_buffers(recurse).values(); }
Module::TensorDict Module::named_buffers(bool recurse) const { return gather(&Module::buffers_, recurse); }
std::vector<std::shared_ptr<Module>> Module::children() const { return children_.values(); }
OrderedDict<std::string, std::shared_ptr<Module>> Module::named_children() const { return children_; }

std::vector<std::shared_ptr<Module>> Module::modules(bool include_self) const {
  return named_modules({}, include_self).values();
}

OrderedDict<std::string, std::shared_ptr<Module>> Module::named_modules(const std::string& name_prefix,
                                                                        bool include_self) const {
  OrderedDict<std::string, std::shared_ptr<Module>> found(children_.key_description());
  if (include_self) found.insert(name_prefix, shared_self());
  visit_descendants([&](const std::string& name, const auto& module) { found.insert(name, module); }, name_prefix);
  return found;
}

Module::TensorDict Module::gather(TensorDict Module::* member, bool recurse) const {
  TensorDict found((this->*member).key_description());
  const auto add_own = [&](const std::string& prefix, const Module& module) {
    for (const auto& item : module.*member) {
      if (item->defined()) found.insert(join_names(prefix, item.key()), *item);
    }
  };
  if (recurse) {
    apply(add_own);
  } else {
    add_own({}, *this);
  }
  return found;
}

void Module::apply(const ModuleApplyFunction& function) {
  function(*this);
  visit_descendants([&](const std::string&, const auto& module) { function(*module); }, {});
}

void Module::apply(const ConstModuleApplyFunction& function) const {
  function(*this);
  visit_descendants([&](const std::string&, const auto& module) { function(*module); }, {});
}

void Module::apply(const ModulePointerApplyFunction& function) const {
  function(shared_self());
  visit_descendants([&](const std::string&, const auto& module) { function(module); }, {});
}

void Module::apply(const NamedModuleApplyFunction& function, const std::string& name_prefix) {
  function(name_prefix, *this);
  visit_descendants([&](const std::string& name, const auto& module) { function(name, *module); }, name_prefix);
}

void Module::apply(const ConstNamedModuleApplyFunction& function, const std::string& name_prefix) const {
  function(name_prefix, *this);
  visit_descendants([&](const std::string& name, const auto& module) { function(name, *module); }, name_prefix);
}

void Module::apply(const NamedModulePointerApplyFunction& function, const std::string& name_prefix) const {
  function(name_prefix, shared_self());
  visit_descendants(function, name_prefix);
}

void Module::visit_descendants(const NamedModulePointerApplyFunction& visit, const std::string& prefix) const {
  for (const auto& child : children_) {
    const std::string name = join_names(prefix, child.key());
    visit(name, child.value());
    child.value()->visit_descendants(visit, name);
  }
}

std::shared_ptr<Module> Module::shared_self() const {
  const std::shared_ptr<const Module> self = weak_from_this().lock();
  WEFT_CHECK(self != nullptr, name(),
             ": no shared_ptr owns this module (or its constructor is still running), so it cannot be listed with its "
             "submodules; pass include_self = false, or apply a function that takes a reference");
  return std::const_pointer_cast<Module>(self);
}

void Module::train(bool on) {
  for (const auto& child : children_) child.value()->train(on);
  is_training_ = on;
}

void Module::to(Device device, Dtype dtype, bool non_blocking) {
  for (const auto& child : children_) child.value()->to(device, dtype, non_blocking);
  convert_own_tensors([&](const Tensor& tensor) { return tensor.to(device, dtype); });
}

void Module::to(Dtype dtype, bool non_blocking) {
  for (const auto& child : children_) child.value()->to(dtype, non_blocking);
  convert_own_tensors([&](const Tensor& tensor) { return tensor.to(tensor.device(), dtype); });
}

void Module::to(Device device, bool non_blocking) {
  for (const auto& child : children_) child.value()->to(device, non_blocking);
  convert_own_tensors([&](const Tensor& tensor) { return tensor.to(device, tensor.scalar_type()); });
}

void Module::convert_own_tensors(const std::function<Tensor(const Tensor&)>& convert) const {
  const NoGradGuard no_grad;
  const auto convert_in_place = [&](const Tensor& tensor) {
    const Tensor converted = convert(tensor);
    WEFT_CHECK(isDifferentiableType(converted.dtype()) || !tensor.requires_grad(), "Module::to: a parameter of ",
               name(), " requires a gradient, so it cannot become ", dtype_name(converted.scalar_type()));
    if (!converted.is_same(tensor)) tensor.set_data(converted);
  };
  for (const Tensor& parameter : parameters(/*recurse=*/false)) {
    convert_in_place(parameter);
    if (parameter.grad().defined()) convert_in_place(parameter.grad());
  }
  for (const Tensor& buffer : buffers(/*recurse=*/false)) convert_in_place(buffer);
}

void Module::zero_grad(bool set_to_none) {
  for (const auto& child : children_) child.value()->zero_grad(set_to_none);
  for (const auto& parameter : parameters_) {
    if (parameter->defined()) clear_gradient(*parameter, set_to_none);
  }
}

void Module::save(serialize::OutputArchive& archive) const {
  for (const auto& item : named_parameters(/*recurse=*/false)) archive.write(item.key(), item.value());
  for (const auto& item : named_buffers(/*recurse=*/false)) archive.write(item.key(), item.value(), /*is_buffer=*/true);
  for (const auto& child : children_) {
    serialize::OutputArchive nested;
    child.value()->save(nested);
    archive.write(child.key(), nested);
  }
}

void Module::load(serialize::InputArchive& archive) {
  archive.restore([&] {
    for (const TensorDict& tensors : {named_parameters(/*recurse=*/false), named_buffers(/*recurse=*/false)}) {
      for (const auto& item : tensors) archive.copy_into(item.key(), item.value());
    }
    for (const auto& child : children_) {
      serialize::InputArchive nested = archive.nested(child.key());
      child.value()->load(nested);
    }
  });
}

void Module::pretty_print(std::ostream& stream) const { stream << name(); }

void Module::print_tree(std::ostream& stream, const std::string& indent) const {
  pretty_print(stream);
  if (children_.is_empty()) return;
  const std::string deeper = indent + "  ";
  stream << "(\n";
  for (const auto& child : children_) {
    stream << deeper << '(' << child.key() << "): ";
    child.value()->print_tree(stream, deeper);
    stream << '\n';
  }
  stream << indent << ')';
}

std::ostream& operator<<(std::ostream& stream, const Module& module) {
  module.print_tree(stream, {});
  return stream;
}

}  // namespace weft::nn
