#include "weft/module_path.hpp"

#include <utility>

#include "trace/provenance.hpp"

namespace weft::detail {

ModulePath::ModulePath(std::string text) : text_(std::move(text)), label_(trace::label_of(text_)) {}

ModuleScope::ModuleScope(const ModulePath& path) : outer_(trace::current_caller.module) {
  if (path.label_ != trace::kNoLabel) trace::current_caller.module = path.label_;
}

ModuleScope::~ModuleScope() { trace::current_caller.module = outer_; }

}  // namespace weft::detail
