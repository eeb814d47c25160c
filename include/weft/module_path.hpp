// How modules tell the tracer which of them is running, so that each recorded node knows its module.
#pragma once

#include <cstdint>
#include <string>

namespace weft::detail {

/// A module's path in its tree, such as "blocks.0.attn". It is empty until the module is registered in another.
class ModulePath {
 public:
  ModulePath() = default;
  explicit ModulePath(std::string text);

  const std::string& text() const { return text_; }

 private:
  friend class ModuleScope;

  std::string text_;
  uint32_t label_ = 0;
};

/// While it lives, what this thread records belongs to the module. One with no path counts as part of its caller.
class ModuleScope {
 public:
  explicit ModuleScope(const ModulePath& path);
  ~ModuleScope();
  ModuleScope(const ModuleScope&) = delete;
  ModuleScope& operator=(const ModuleScope&) = delete;

 private:
  uint32_t outer_;
};

}  // namespace weft::detail
