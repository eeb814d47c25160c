#include "tests/ops/forms.hpp"

#include "tests/ops/outcome.hpp"

namespace weft::op_table {
namespace {

// The first parameter of `add` is an Operand, which may be a number. Then the call has no method form.
const Tensor* tensor_in(const Operand& operand) { return operand.tensor(); }

}  // namespace

bool can_store(const Tensor& result, ScalarType dtype) {
  return detail::traits_of(result.dtype()).category <= detail::traits_of(dtype).category;
}

FormCheck::FormCheck(const Call& call, Tensors inputs) : call_(call), inputs_(std::move(inputs)) {
  try {
    results_ = call_(inputs_);
  } catch (const Error&) {
    results_.clear();
  }
  inputs_.resize(4);
  call_.check_forms(*this, inputs_[0], inputs_[1], inputs_[2], inputs_[3]);
}

void FormCheck::expect_rejection(const std::string& name, const char* arguments, const std::function<void()>& work) {
  try {
    work();
    failures.push_back(str(name, " accepted ", arguments));
  } catch (const Error& error) {
    if (!std::string_view(error.what()).starts_with(name + ": "))
      failures.push_back(str(name, " rejected ", arguments, " under another name: ", error.what()));
  }
}

// The function's results are cast to `dtypes` first, if there are any.
void FormCheck::expect_same(const std::string& name, const std::function<Tensors()>& form, const Dtypes& dtypes) {
  const auto function = [&](const Tensors& inputs) {
    Tensors results = call_(inputs);
    for (size_t i = 0; i < dtypes.size(); ++i) results[i] = results[i].to(dtypes[i]);
    return results;
  };
  const Outcome expected = outcome_of(function, inputs_);
  manual_seed(1);
  Outcome actual = outcome_of([&](const Tensors&) { return form(); }, inputs_);
  // Overwriting with a constant leaves a grad_fn, whose gradients are zero.
  if (!results_.front().requires_grad()) actual.resize(expected.size());
  if (const auto failure = difference(actual, expected, results_.front().dtype()))
    failures.push_back(name + ": " + *failure);
  accepted.insert(name);
}

void FormCheck::method(const std::string& name, const std::function<Tensors()>& form) {
  if (!results_.empty()) expect_same(name, form, {});
}

void FormCheck::in_place(const std::string& name, const Operand& self, bool is_view,
                         const std::function<Tensor(const Tensor&)>& form) {
  if (self.tensor() == nullptr || !self.tensor()->defined()) return;
  const Tensor target = self.tensor()->clone();
  if (results_.empty()) return expect_rejection(name, "bad arguments", [&] { form(target); });
  if (!is_view && (results_.front().sizes() != target.sizes() || !can_store(results_.front(), target.dtype())))
    return expect_rejection(name, "a result that does not fit", [&] { form(target); });
  const Tensor alias = is_view ? target : target.view_as(target);
  const auto run = [&] {
    if (!form(target).is_same(target)) failures.push_back(name + " did not return its tensor");
    return Tensors{alias};
  };
  expect_same(name, run, {target.dtype()});
}

void FormCheck::out(const std::string& name, size_t count, const std::function<Tensors(Tensors&)>& form) {
  const auto run_on = [&](const std::function<Tensor(const Tensor& result)>& make_out) {
    Tensors outs;
    for (size_t i = 0; i < count; ++i) outs.push_back(make_out(results_.empty() ? zeros({0}) : results_[i]));
    Tensors handles = outs;
    if (!form(outs).back().is_same(handles.back())) failures.push_back(name + " did not return its out");
    return handles;
  };
  const auto empty_out = [](const Tensor& result) { return result.new_empty({0}); };
  if (results_.empty()) return expect_rejection(name, "bad arguments", [&] { run_on(empty_out); });
  if (results_.front().requires_grad())
    expect_rejection(name, "an argument that requires grad", [&] { run_on(empty_out); });
  expect_rejection(name, "an out that requires grad",
                   [&] { run_on([](const Tensor& result) { return zeros(result.sizes(), requires_grad()); }); });

  const NoGradGuard no_grad;
  expect_same(name, [&] { return run_on(empty_out); }, {});
  expect_rejection(
      name, "an out of another shape",
      [&] {  // If the result's size depends on values, the error comes at the read.
        support::read(run_on([](const Tensor& result) { return result.new_empty({result.numel() + 1, 1}); }).front());
      });
  if (results_.front().dtype() != kBool) {
    expect_rejection(name, "a bool out",
                     [&] { run_on([](const Tensor& result) { return zeros(result.sizes(), kBool); }); });
  }
  // Each out is every other element of a tensor of a wider dtype, through which the results are read.
  Dtypes dtypes;
  for (const Tensor& result : results_) dtypes.push_back(result.is_complex() ? kComplexDouble : kFloat64);
  if (count == 2 && !isDifferentiableType(results_.back().dtype())) {
    dtypes.back() = results_.back().dtype();
    expect_rejection(name, "indices of another dtype",
                     [&] { run_on([](const Tensor& result) { return zeros(result.sizes(), kFloat64); }); });
  }
  const auto through_views = [&] {
    Tensors bases;
    run_on([&](const Tensor& result) {
      Sizes sizes = result.sizes().vec();
      sizes.push_back(2);
      const ScalarType dtype = dtypes[bases.size()];
      return bases.emplace_back(zeros(sizes, dtype)).select(-1, 1);
    });
    for (Tensor& base : bases) base = base.select(-1, 1);
    return bases;
  };
  expect_same(name, through_views, dtypes);
}

// NOLINTBEGIN(*-macro-parentheses, *-identifier-naming, *-definitions-in-headers): the arguments are types and names.

#define CHECK_function(...)
#define CHECK_method(name, self, ...)                            \
  if (const Tensor* const tensor = tensor_in(WEFT_PASSED(self))) \
    check.method(#name, [&] { return as_list(tensor->name(WEFT_PASSED(__VA_ARGS__))); });
#define CHECK_function_(name, self, ...)              \
  check.in_place(#name "_", WEFT_PASSED(self), false, \
                 [&](const Tensor& target) { return weft::name##_(target __VA_OPT__(, ) WEFT_PASSED(__VA_ARGS__)); });
#define CHECK_IN_PLACE_METHOD(is_view, name, self, ...) \
  check.in_place(#name "_", WEFT_PASSED(self), is_view, \
                 [&](const Tensor& target) { return target.name##_(WEFT_PASSED(__VA_ARGS__)); });
#define CHECK_method_(...) CHECK_IN_PLACE_METHOD(false, __VA_ARGS__)
#define CHECK_partial_method_(...) CHECK_IN_PLACE_METHOD(false, __VA_ARGS__)
#define CHECK_view_method_(...) CHECK_IN_PLACE_METHOD(true, __VA_ARGS__)
#define CHECK_out(name, ...) \
  check.out(#name "_out", 1, [&](Tensors& outs) { return as_list(name##_out(outs[0], WEFT_PASSED(__VA_ARGS__))); });
#define CHECK_two_outs(name, ...)                                                        \
  check.out(#name "_out", 2, [&](Tensors& outs) {                                        \
    const auto [first, second] = name##_out(outs[0], outs[1], WEFT_PASSED(__VA_ARGS__)); \
    return Tensors{first, second};                                                       \
  });

// An op that is only a function leaves the parameters unused.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
#define WEFT_OP(Result, name, forms, ...) \
  void forms_of::name(FormCheck& check, WEFT_DEFINED(__VA_ARGS__)) { WEFT_EACH_FORM(CHECK_, forms, name, __VA_ARGS__) }
#include "weft/ops/schema.hpp"
#pragma GCC diagnostic pop

// NOLINTEND(*-macro-parentheses, *-identifier-naming, *-definitions-in-headers)

std::set<std::string> listed_forms() {
  std::set<std::string> names;
  const auto add = [&](const std::string& op, std::string_view forms) {
    if (forms.find("method_") != std::string::npos || forms.find("function_") != std::string::npos)
      names.insert(op + "_");
    if (forms.find("out") != std::string::npos) names.insert(op + "_out");
  };
#define WEFT_OP(Result, name, forms, ...) add(#name, #forms);
#include "weft/ops/schema.hpp"
  return names;
}

}  // namespace weft::op_table
