// Defines every form that weft/ops/schema.hpp lists, as a call of the op's one definition.
#include <functional>
#include <string_view>
#include <typeinfo>

#include "ops/autocast.hpp"
#include "ops/copies.hpp"
#include "ops/native.hpp"
#include "runtime/evaluation/deferred_errors.hpp"
#include "runtime/tensor/borrowing.hpp"
#include "trace/provenance.hpp"

namespace weft {
namespace {

// Throws the error being handled again, as one of `form`: "silu: why" becomes "silu_: why". A deferred error that
// another op left behind is not the form's, and keeps its name.
[[noreturn, gnu::cold]] void rethrow_as(std::string_view form, std::string_view op, const Error& error,
                                        bool is_deferred) {
  std::string_view message = error.what();
  const bool names_op = message.starts_with(str(op, ": "));
  if (typeid(error) != typeid(Error) || message.starts_with(str(form, ": ")) || (is_deferred && !names_op)) throw;
  if (names_op) message.remove_prefix(op.size() + 2);
  fail(form, ": ", message);
}

template <class Result, class Body>
Result run_op(const char* op, const Body& body) {
  const trace::OpScope scope(op);
  if constexpr (std::is_same_v<Result, Tensor>) {
    runtime::Borrowing borrowing;
    Tensor result = body();
    borrowing.finish(result);
    return result;
  } else {
    return body();
  }
}

// Runs a form whose name is not its op's. A definition knows only the latter, so errors are renamed on their way out.
template <class Body>
void run_as(const char* form, const char* op, const Body& body) {
  const trace::OpScope scope(form);
  const int64_t deferred_before = runtime::deferred_throws();
  try {
    body();
  } catch (const Error& error) {
    rethrow_as(form, op, error, runtime::deferred_throws() != deferred_before);
  }
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses, readability-identifier-naming): the arguments are types and names.

#define WEFT_CALL_ON(tensor, name, ...) native::name(tensor __VA_OPT__(, ) WEFT_PASSED(__VA_ARGS__))

#define WEFT_DEFINE_function(Result, name, ...)                                                       \
  Result name(WEFT_DEFINED(__VA_ARGS__)) {                                                            \
    WEFT_AUTOCAST(Result, #name, native::name, WEFT_PASSED(__VA_ARGS__))                              \
    return run_op<Result>(#name, [&]() -> Result { return native::name(WEFT_PASSED(__VA_ARGS__)); }); \
  }

#define WEFT_DEFINE_method(Result, name, self, ...)                                                   \
  Result Tensor::name(WEFT_DEFINED(__VA_ARGS__)) const {                                              \
    WEFT_AUTOCAST(Result, #name, native::name, *this __VA_OPT__(, ) WEFT_PASSED(__VA_ARGS__))         \
    return run_op<Result>(#name, [&]() -> Result { return WEFT_CALL_ON(*this, name, __VA_ARGS__); }); \
  }

#define WEFT_DEFINE_function_(Result, name, self, ...)                                                            \
  const Tensor& name##_(const Tensor& input __VA_OPT__(, ) WEFT_DEFINED(__VA_ARGS__)) {                           \
    run_as(#name "_", #name, [&] { runtime::update(#name "_", input, WEFT_CALL_ON(input, name, __VA_ARGS__)); }); \
    return input;                                                                                                 \
  }

#define WEFT_DEFINE_method_(Result, name, self, ...)                                                              \
  const Tensor& Tensor::name##_(WEFT_DEFINED(__VA_ARGS__)) const {                                                \
    run_as(#name "_", #name, [&] { runtime::update(#name "_", *this, WEFT_CALL_ON(*this, name, __VA_ARGS__)); }); \
    return *this;                                                                                                 \
  }

// For the in-place methods whose `store` chooses what the op reads.
#define WEFT_DEFINE_METHOD_BY(store, Result, name, self, ...)                                \
  const Tensor& Tensor::name##_(WEFT_DEFINED(__VA_ARGS__)) const {                           \
    const auto op = [&](const Tensor& old) { return WEFT_CALL_ON(old, name, __VA_ARGS__); }; \
    run_as(#name "_", #name, [&] { store(#name "_", *this, std::cref(op)); });               \
    return *this;                                                                            \
  }
#define WEFT_DEFINE_partial_method_(...) WEFT_DEFINE_METHOD_BY(runtime::update_some, __VA_ARGS__)
#define WEFT_DEFINE_view_method_(...) WEFT_DEFINE_METHOD_BY(runtime::become_view, __VA_ARGS__)

#define WEFT_DEFINE_out(Result, name, ...)                                                          \
  Tensor& name##_out(Tensor& out, WEFT_DEFINED(__VA_ARGS__)) {                                      \
    run_as(#name "_out", #name,                                                                     \
           [&] { detail::store_outs(#name "_out", out, native::name(WEFT_PASSED(__VA_ARGS__))); }); \
    return out;                                                                                     \
  }

#define WEFT_DEFINE_two_outs(Result, name, ...)                                                               \
  std::tuple<Tensor&, Tensor&> name##_out(Tensor& first_out, Tensor& second_out, WEFT_DEFINED(__VA_ARGS__)) { \
    run_as(#name "_out", #name, [&] {                                                                         \
      const auto [first, second] = native::name(WEFT_PASSED(__VA_ARGS__));                                    \
      detail::store_outs(#name "_out", {first_out, second_out}, {first, second});                             \
    });                                                                                                       \
    return {first_out, second_out};                                                                           \
  }

// NOLINTEND(bugprone-macro-parentheses, readability-identifier-naming)

#define WEFT_OP(Result, name, forms, ...) WEFT_EACH_FORM(WEFT_DEFINE_, forms, Result, name, __VA_ARGS__)
#include "weft/ops/schema.hpp"

}  // namespace weft
