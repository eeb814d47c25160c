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

void SequentialImpl::pretty_print(std::ostream& stream) const { stream << "weft::nn::Sequential"; }

void ModuleListImpl::add(size_t index, const std::shared_ptr<Module>& module) {
  WEFT_CHECK(index <= size(), "ModuleList: cannot insert at ", index, " in a list of ", size());
  register_module(std::to_string(size()), module);
  items().insert(items().begin() + static_cast<std::ptrdiff_t>(index), module);
  if (index + 1 == size()) return;
  for (size_t moved = index; moved < size(); ++moved) replace_module(std::to_string(moved), items()[moved]);
}

void ModuleListImpl::pretty_print(std::ostream& stream) const { stream << "weft::nn::ModuleList"; }

}  // namespace weft::nn
