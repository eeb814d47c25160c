#include "weft/nn/containers.hpp"

#include "nn/modules/demangle.hpp"

namespace weft::nn {

void detail::throw_wrong_type(const std::type_info& held, const std::type_info& wanted) {
  fail("AnyModule: expected a ", demangle(wanted.name()), ", but got a ", demangle(held.name()));
}

const std::shared_ptr<Module>& AnyModule::ptr() const {
  WEFT_CHECK(!is_empty(), "AnyModule: it is empty");
  return module_;
}

AnyModule AnyModule::clone(const optional<Device>& device) const {
  AnyModule copy = *this;
  if (!is_empty()) copy.module_ = module_->clone(device);
  return copy;
}

void AnyModule::throw_wrong_count(const Module& module, size_t count) {
  fail("AnyModule: the forward of ", module.name(), " cannot be called with ", count,
       count == 1 ? " argument" : " arguments");
}

SequentialImpl::SequentialImpl(std::initializer_list<NamedAnyModule> modules) {
  for (const NamedAnyModule& each : modules) add(each.name, each.module);
}

void SequentialImpl::add(std::string name, AnyModule module) {
  register_module(std::move(name), module.ptr());
  items().push_back(std::move(module));
}

std::shared_ptr<Module> SequentialImpl::clone(const optional<Device>& device) const {
  auto copy = std::make_shared<SequentialImpl>();
  copy->train(is_training());
  const std::vector<std::string> names = named_children().keys();
  for (size_t i = 0; i < size(); ++i) copy->add(names.at(i), items()[i].clone(device));
  return copy;
}

void SequentialImpl::pretty_print(std::ostream& stream) const {
  stream << detail::printed_namespace << "::nn::Sequential";
}

Sequential::Sequential(std::initializer_list<NamedAnyModule> modules)
    : ModuleHolder(std::make_shared<SequentialImpl>(modules)) {}

void ModuleListImpl::add(size_t index, const std::shared_ptr<Module>& module) {
  WEFT_CHECK(index <= size(), "ModuleList: cannot insert at ", index, " in a list of ", size());
  register_module(std::to_string(size()), module);
  items().insert(items().begin() + static_cast<std::ptrdiff_t>(index), module);
  if (index + 1 == size()) return;
  for (size_t moved = index; moved < size(); ++moved) replace_module(std::to_string(moved), items()[moved]);
}

void ModuleListImpl::pretty_print(std::ostream& stream) const {
  stream << detail::printed_namespace << "::nn::ModuleList";
}

std::shared_ptr<Module> ModuleListImpl::clone(const optional<Device>& device) const {
  auto copy = std::make_shared<ModuleListImpl>();
  copy->train(is_training());
  for (const auto& module : items()) copy->push_back(module->clone(device));
  return copy;
}

ModuleDictImpl::ModuleDictImpl(const Items& modules) { update(modules); }

ModuleDictImpl::ModuleDictImpl(const OrderedDict<std::string, std::shared_ptr<Module>>& modules) { update(modules); }

ModuleDictImpl::Items ModuleDictImpl::items() const { return modules_.pairs(); }

std::vector<std::string> ModuleDictImpl::keys() const { return modules_.keys(); }

std::vector<std::shared_ptr<Module>> ModuleDictImpl::values() const { return modules_.values(); }

bool ModuleDictImpl::contains(const std::string& key) const noexcept { return modules_.contains(key); }

void ModuleDictImpl::update(const Items& modules) {
  for (const auto& [key, module] : modules) {
    if (contains(key)) {
      modules_[key] = replace_module(key, module);
    } else {
      modules_.insert(key, register_module(key, module));
    }
  }
}

std::shared_ptr<Module> ModuleDictImpl::pop(const std::string& key) {
  std::shared_ptr<Module> module = modules_[key];
  unregister_module(key);
  modules_.erase(key);
  return module;
}

void ModuleDictImpl::clear() {
  for (const std::string& key : keys()) pop(key);
}

std::shared_ptr<Module> ModuleDictImpl::clone(const optional<Device>& device) const {
  auto copy = std::make_shared<ModuleDictImpl>();
  copy->train(is_training());
  for (const auto& item : modules_) copy->update(Items{{item.key(), item.value()->clone(device)}});
  return copy;
}

void ModuleDictImpl::pretty_print(std::ostream& stream) const {
  stream << detail::printed_namespace << "::nn::ModuleDict";
}

}  // namespace weft::nn
