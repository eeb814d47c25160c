// Checks every form that weft/ops/schema.hpp lists for an op against the op's function, on the same arguments.
#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "weft/core.hpp"

namespace weft::op_table {

struct Call;

class FormCheck {
 public:
  using Tensors = std::vector<Tensor>;

  // Runs the check. If `call` rejects `inputs`, every in-place and `_out` form must too, under its own name.
  FormCheck(const Call& call, Tensors inputs);

  // The functions of `forms_of` call these.
  void method(const std::string& name, const std::function<Tensors()>& form);
  void in_place(const std::string& name, const Operand& self, bool is_view,
                const std::function<Tensor(const Tensor&)>& form);
  void out(const std::string& name, size_t count, const std::function<Tensors(Tensors&)>& form);

  std::vector<std::string> failures;
  std::set<std::string> accepted;  // The forms that gave a result.

 private:
  void expect_rejection(const std::string& name, const char* arguments, const std::function<void()>& work);
  void expect_same(const std::string& name, const std::function<Tensors()>& form,
                   const std::vector<ScalarType>& dtypes);

  const Call& call_;
  Tensors inputs_;
  Tensors results_;  // None if the call throws.
};

// Whether an in-place or `_out` form may store `result` in a tensor of `dtype`.
bool can_store(const Tensor& result, ScalarType dtype);

// The names of all the in-place and `_out` forms.
std::set<std::string> listed_forms();

// For each entry of the list, a function that puts its forms through `check`.
namespace forms_of {
#define WEFT_OP(Result, name, forms, ...) void name(FormCheck& check, WEFT_DECLARED(__VA_ARGS__));
#include "weft/ops/schema.hpp"
}  // namespace forms_of

}  // namespace weft::op_table
