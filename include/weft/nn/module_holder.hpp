// The shared handle by which modules are passed around: `Linear` holds a `LinearImpl`.
#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <ostream>
#include <type_traits>
#include <utility>

#include "weft/error.hpp"

namespace weft::nn {

/// Copies of a holder share one module.
template <class Contained>
class ModuleHolder {
 public:
  using ContainedType = Contained;

  ModuleHolder() : impl_(make_default()) {}
  /// An empty holder, to be assigned later.
  ModuleHolder(std::nullptr_t /*empty*/) {}
  ModuleHolder(std::shared_ptr<Contained> module) : impl_(std::move(module)) {}
  /// Makes the module from these arguments. A lone holder of the same kind is shared instead.
  template <class First, class... Rest>
    requires(sizeof...(Rest) > 0 || !std::derived_from<std::remove_cvref_t<First>, ModuleHolder<Contained>>)
  explicit ModuleHolder(First&& first, Rest&&... rest)
      : impl_(std::make_shared<Contained>(std::forward<First>(first), std::forward<Rest>(rest)...)) {}

  bool is_empty() const noexcept { return impl_ == nullptr; }
  explicit operator bool() const noexcept { return !is_empty(); }

  /// This, and everything below, throws if the holder is empty.
  const std::shared_ptr<Contained>& ptr() const {
    WEFT_CHECK(!is_empty(), "ModuleHolder: the holder is empty; assign a module to it first");
    return impl_;
  }
  Contained* get() { return ptr().get(); }
  const Contained* get() const { return ptr().get(); }
  Contained* operator->() { return get(); }
  const Contained* operator->() const { return get(); }
  Contained& operator*() { return *get(); }
  const Contained& operator*() const { return *get(); }

  /// Calls the module's `forward`.
  template <class... Arguments>
  decltype(auto) operator()(Arguments&&... arguments) {
    if constexpr (requires { get()->forward_scope(); }) {
      const auto scope = get()->forward_scope();
      return get()->forward(std::forward<Arguments>(arguments)...);
    } else {
      return get()->forward(std::forward<Arguments>(arguments)...);
    }
  }
  template <class Index>
  auto operator[](Index&& index) {
    return (*get())[std::forward<Index>(index)];
  }

 protected:
  std::shared_ptr<Contained> impl_;

 private:
  static std::shared_ptr<Contained> make_default() {
    static_assert(std::is_default_constructible_v<Contained>,
                  "this module's constructor needs arguments; for an empty holder, write `Linear layer{nullptr};`");
    return std::make_shared<Contained>();
  }
};

template <class Contained>
std::ostream& operator<<(std::ostream& out, const ModuleHolder<Contained>& holder) {
  return out << *holder;
}

}  // namespace weft::nn

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names.

/// Declares `Name` as the holder of the module class `ImplType`.
#define WEFT_MODULE_IMPL(Name, ImplType)                    \
  class Name : public ::weft::nn::ModuleHolder<ImplType> {  \
   public:                                                  \
    using ::weft::nn::ModuleHolder<ImplType>::ModuleHolder; \
    using Impl [[maybe_unused]] = ImplType;                 \
  }

// NOLINTEND(bugprone-macro-parentheses)

/// Declares `Name` as the holder of the module class `NameImpl`.
#define WEFT_MODULE(Name) WEFT_MODULE_IMPL(Name, Name##Impl)

#ifndef TORCH_MODULE
#define TORCH_MODULE(Name) WEFT_MODULE_IMPL(Name, Name##Impl)
#endif
#ifndef TORCH_MODULE_IMPL
#define TORCH_MODULE_IMPL(Name, ImplType) WEFT_MODULE_IMPL(Name, ImplType)
#endif
