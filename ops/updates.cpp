// The optimizers' updates. One call updates many parameters, and decomposes into pointwise ops when a plan is built.
#include "weft/ops/updates.hpp"

#include <algorithm>
#include <deque>

#include "ops/indexed_writes.hpp"
#include "ops/indexing.hpp"
#include "ops/operator.hpp"
#include "runtime/tensor/agreement.hpp"
#include "runtime/tensor/arguments.hpp"
#include "runtime/tensor/gradient_rows.hpp"
#include "weft/autograd.hpp"
#include "weft/execution.hpp"
#include "weft/ops/functions.hpp"

namespace weft {
namespace {

using detail::UpdatedTensors;
using runtime::argument;
using runtime::ScalarOp;
using runtime::shape_of;
using runtime::Variable;

// One parameter's values, which an update rule changes. A state that is not kept is null.
struct UpdatedValues {
  Variable parameter;
  Variable gradient;
  std::array<Variable, 3> states;
};

struct UpdateRule {
  const char* name;
  // `numbers` are the hyperparameters. `flag` switches on one option, such as Nesterov momentum.
  void (*apply)(UpdatedValues& values, const Variable* numbers, bool flag);
  bool allows_sparse = false;
};

struct UpdateForm {
  const UpdateRule* rule = nullptr;
  bool flag = false;
  bool has_penalty = false;  // L2 weight decay, whose coefficient is then the last number.
  int64_t numbers = 0;
  std::array<bool, 3> has_state{};
  ScalarType dtype = kFloat32;  // The compute dtype.
  trace::DeviceId device = trace::kHost;

  size_t results_for_each() const { return 1 + std::ranges::count(has_state, true); }
  bool operator==(const UpdateForm&) const = default;
};

// The operands are the hyperparameters, followed by each parameter's gradient, states and value. The results are each
// parameter's new states and value.
class Update final : public ops::Operator {
 public:
  explicit Update(const UpdateForm& form) : form_(form) {}

  std::string name() const override { return form_.rule->name; }

  ops::Attributes attributes() const override {
    ops::Attribute states("states");
    states.values.insert(states.values.end(), form_.has_state.begin(), form_.has_state.end());
    return {{"option", form_.flag}, {"has_penalty", form_.has_penalty}, {"numbers", form_.numbers}, states};
  }

  Words words() const override {
    Words words = Operator::words();
    words.push_back(reinterpret_cast<uintptr_t>(form_.rule));
    return words;
  }

  ops::ValueTypes shape_rule(const ops::ShapeRule& rule) const override {
    ops::ValueTypes results;
    results.reserve(rule.operand_count());
    for (size_t gradient = form_.numbers; gradient < rule.operand_count(); gradient += 1 + form_.results_for_each()) {
      for (size_t i = 1; i <= form_.results_for_each(); ++i) {
        rule.same(rule.shape(gradient + i), rule.shape(gradient));
        results.push_back(rule.type(gradient + i));
      }
    }
    return results;
  }

  ops::Variables decompose(const ops::Call& call) const override {
    ops::Variables results;
    for (size_t next = form_.numbers; next < call.operands.size();) {
      UpdatedValues values{.parameter = {}, .gradient = call[next++], .states = {}};
      for (size_t i = 0; i < values.states.size(); ++i) {
        if (form_.has_state[i]) values.states[i] = call[next++];
      }
      values.parameter = call[next++];
      if (form_.has_penalty) values.gradient = values.gradient + (call[form_.numbers - 1] * values.parameter);
      form_.rule->apply(values, call.operands.data(), form_.flag);
      std::ranges::copy_if(values.states, std::back_inserter(results),
                           [](const Variable& state) { return static_cast<bool>(state); });
      results.push_back(values.parameter);
    }
    return results;
  }

 private:
  UpdateForm form_;
};

Variable root_of(const Variable& square) { return pointwise(ScalarOp::sqrt, square); }

// The flag is for decoupled weight decay.
constexpr UpdateRule kAdam{"adam_update_", [](UpdatedValues& own, const Variable* numbers, bool decays) {
                             enum Number : uint8_t { kBeta1, kRest1, kBeta2, kRest2, kRate, kEps, kKept };
                             auto& [mean, square, largest] = own.states;
                             mean = (mean * numbers[kBeta1]) + (own.gradient * numbers[kRest1]);
                             square = (square * numbers[kBeta2]) + (numbers[kRest2] * own.gradient * own.gradient);
                             if (largest) largest = pointwise(ScalarOp::max, largest, square);
                             const Variable step =
                                 numbers[kRate] * mean / (root_of(largest ? largest : square) + numbers[kEps]);
                             own.parameter = (decays ? own.parameter * numbers[kKept] : own.parameter) - step;
                           }};

constexpr UpdateRule kSgd{"sgd_update_",
                          [](UpdatedValues& own, const Variable* numbers, bool is_nesterov) {
                            enum Number : uint8_t { kRate, kMomentum, kGradientShare };
                            Variable step = own.gradient;
                            if (Variable& velocity = own.states[0]) {
                              velocity = (velocity * numbers[kMomentum]) + (numbers[kGradientShare] * own.gradient);
                              step = is_nesterov ? own.gradient + (numbers[kMomentum] * velocity) : velocity;
                            }
                            own.parameter = own.parameter - (numbers[kRate] * step);
                          },
                          /*allows_sparse=*/true};

constexpr UpdateRule kRmsprop{"rmsprop_update_", [](UpdatedValues& own, const Variable* numbers, bool /*flag*/) {
                                enum Number : uint8_t { kRate, kAlpha, kRest, kEps, kMomentum };
                                auto& [square, mean, velocity] = own.states;
                                square = (square * numbers[kAlpha]) + (numbers[kRest] * own.gradient * own.gradient);
                                if (mean) mean = mean + (numbers[kRest] * (own.gradient - mean));
                                Variable step =
                                    own.gradient / (root_of(mean ? square - (mean * mean) : square) + numbers[kEps]);
                                if (velocity) step = velocity = (velocity * numbers[kMomentum]) + step;
                                own.parameter = own.parameter - (numbers[kRate] * step);
                              }};

constexpr UpdateRule kAdagrad{"adagrad_update_",
                              [](UpdatedValues& own, const Variable* numbers, bool /*flag*/) {
                                enum Number : uint8_t { kRate, kEps };
                                Variable& sum = own.states[0];
                                sum = sum + (own.gradient * own.gradient);
                                own.parameter =
                                    own.parameter - (numbers[kRate] * (own.gradient / (root_of(sum) + numbers[kEps])));
                              },
                              /*allows_sparse=*/true};

// In the order of the op's operands. All but the first are written.
trace::SmallVector<const Tensor*, 5> tensors_of(const UpdatedTensors& own) {
  trace::SmallVector<const Tensor*, 5> tensors{own.gradient};
  std::ranges::copy_if(own.states, std::back_inserter(tensors), [](const Tensor* state) { return state != nullptr; });
  tensors.push_back(own.parameter);
  return tensors;
}

Variable number_operand(const UpdateForm& form, const Operand& number) {
  const Tensor* const tensor = number.tensor();
  if (tensor == nullptr) return argument(number.scalar(), form.dtype);
  WEFT_CHECK(tensor->dim() == 0, form.rule->name, ": the rate and eps must have rank 0, but one has shape ",
             tensor->sizes());
  return cast(runtime::as_operand(form.rule->name, form.device, tensor->impl()->read(false)), form.dtype);
}

// Records one call for the whole group, so every read precedes every write. `operands` starts with the hyperparameters.
void update_together(ArrayRef<UpdatedTensors> group, const UpdateForm& form, ops::Variables operands) {
  const char* const op = form.rule->name;
  operands.reserve(operands.size() + (5 * group.size()));
  for (const UpdatedTensors& own : group) {
    const Tensor& parameter = *own.parameter;
    for (const Tensor* const tensor : tensors_of(own)) {
      WEFT_CHECK(runtime::may_equal(shape_of(*tensor), shape_of(parameter)), op, ": a parameter has shape ",
                 parameter.sizes(), ", but its gradient or state has ", tensor->sizes());
      runtime::check_floating(op, tensor->dtype());
      operands.push_back(cast(runtime::with_shape(op, tensor->impl()->read(false), shape_of(parameter)), form.dtype));
    }
    parameter.impl()->check_write(op, false);
  }
  ops::Variables results = ops::call<Update>(operands, form);
  operands.clear();

  Variable* result = results.begin();
  for (const UpdatedTensors& own : group) {
    for (const Tensor* const tensor : tensors_of(own)) {
      if (tensor == own.gradient) continue;
      const Variable value = cast(std::exchange(*result++, {}), tensor->dtype());
      tensor->impl()->write(op, runtime::with_shape(op, value, shape_of(*tensor)));
    }
  }
}

// The list in the order of its rows. Each entry then has the total for its row, so that repeats all write the same.
ad::RowGradient with_totals(const ad::RowGradient& rows) {
  const trace::Size& count = rows.index.shape()[0];
  const trace::ShapeRef shape = rows.values.shape();
  const Variable order(trace::argsort(rows.index.value, 0, false));
  const Variable index = gather(rows.index, 0, order);
  const Variable position(trace::iota(kInt64, {count, 1}));
  const Variable previous = gather(index, 0, pointwise(ScalarOp::max, position - 1, runtime::integer(0)));
  const Variable group = expand(cumsum(cast(index != previous, kInt64), 0), shape);
  return {.index = index,
          .values = gather(scatter_add(gather(rows.values, 0, expand(order, shape)), 0, group, count), 0, group)};
}

// Updates only the rows that the gradient lists. Returns false, and does nothing, unless that is much less work.
bool update_rows(const UpdatedTensors& own, const UpdateForm& form, ops::Variables operands) {
  const std::shared_ptr<const runtime::GradientRows> listed = runtime::rows_of(*own.gradient);
  const trace::SmallVector<const Tensor*, 5> tensors = tensors_of(own);
  const auto fits = [&](const Tensor* tensor) {
    return tensor->is_cpu() && tensor->is_floating_point() && shape_of(*tensor) == shape_of(*own.gradient);
  };
  if (!listed || !std::ranges::all_of(tensors, fits) ||
      !runtime::is_worth_listing(listed->list.index.shape()[0], shape_of(*own.gradient)))
    return false;
  const ad::RowGradient rows =
      with_totals({.index = listed->list.index, .values = cast(listed->list.values, form.dtype)});
  const auto written = std::span(tensors.data(), tensors.size()).subspan(1);
  operands.push_back(rows.values);
  for (const Tensor* const tensor : written)
    operands.push_back(
        cast(gather(tensor->impl()->read(false), 0, expand(rows.index, rows.values.shape())), form.dtype));
  const ops::Variables results = ops::call<Update>(operands, form);
  for (size_t i = 0; i < written.size(); ++i) {
    runtime::write_by_index(form.rule->name, *written[i], [&](const Variable& old) {
      return runtime::written_at(old, 0, rows.index, cast(results[i], old.dtype()));
    });
  }
  return true;
}

// Whether any of the tensors may alias, as tied parameters do. Each update must then see the writes of those before it.
bool may_share_elements(const char* op, ArrayRef<UpdatedTensors> tensors) {
  std::vector<const runtime::Storage*> storages;
  storages.reserve(5 * tensors.size());
  bool is_aliased = false;
  for (const UpdatedTensors& own : tensors) {
    for (const Tensor* const tensor : tensors_of(own)) {
      WEFT_CHECK(tensor->defined(), op, ": a parameter, a gradient or a state is an undefined tensor");
      runtime::Storage& storage = *tensor->impl()->storage();
      const std::scoped_lock lock(storage.lock);
      is_aliased = is_aliased || storage.aliased;
      storages.push_back(&storage);
    }
  }
  std::ranges::sort(storages);
  return is_aliased || std::ranges::adjacent_find(storages) != storages.end();
}

// As in Python, the two parts of a complex number are updated as two parameters. `views` owns the results' tensors.
std::vector<UpdatedTensors> with_real_views(ArrayRef<UpdatedTensors> tensors, std::deque<Tensor>& views) {
  std::vector<UpdatedTensors> all = tensors.vec();
  const auto replace = [&](const Tensor*& tensor) {
    if (tensor != nullptr && tensor->is_complex()) tensor = &views.emplace_back(weft::view_as_real(*tensor));
  };
  for (UpdatedTensors& own : all) {
    replace(own.parameter);
    replace(own.gradient);
    std::ranges::for_each(own.states, replace);
  }
  return all;
}

// One call serves each run of parameters that have the same form. `skips_zeros` says that an element whose gradient is
// zero stays as it is, with its states.
void update(const UpdateRule& rule, ArrayRef<UpdatedTensors> tensors, ArrayRef<Operand> numbers, double penalty,
            bool flag = false, bool skips_zeros = false) {
  const NoGradGuard no_grad;
  // Outside fused mode each write runs at once, and can reuse its buffer only if no pending call still reads the old
  // value.
  const bool goes_one_by_one = may_share_elements(rule.name, tensors) || current_mode() != Mode::fused;
  if (std::ranges::any_of(tensors, [](const UpdatedTensors& own) { return own.parameter->is_complex(); })) {
    std::deque<Tensor> views;
    return update(rule, with_real_views(tensors, views), numbers, penalty, flag, skips_zeros);
  }
  const auto form_of = [&](const UpdatedTensors& own) {
    runtime::check_floating(rule.name, own.parameter->dtype());
    return UpdateForm{.rule = &rule,
                      .flag = flag,
                      .has_penalty = penalty != 0,
                      .numbers = std::ssize(numbers) + (penalty != 0 ? 1 : 0),
                      .has_state = {own.states[0] != nullptr, own.states[1] != nullptr, own.states[2] != nullptr},
                      .dtype = runtime::compute_dtype(own.parameter->dtype()),
                      .device = runtime::device_of(*own.parameter)};
  };
  const auto has_rows = [&](const UpdatedTensors& own) {
    const std::shared_ptr<const runtime::GradientRows> rows = runtime::rows_of(*own.gradient);
    WEFT_CHECK(!rows || !rows->list.is_sparse || rule.allows_sparse, rule.name,
               ": this optimizer cannot take a sparse gradient; use SGD or Adagrad");
    return rows && skips_zeros && penalty == 0;
  };
  for (size_t first = 0; first < tensors.size();) {
    const UpdateForm form = form_of(tensors[first]);
    size_t end = first + 1;
    const bool is_listed = has_rows(tensors[first]);
    while (!is_listed && end < tensors.size() && form_of(tensors[end]) == form && !has_rows(tensors[end])) ++end;
    ops::Variables operands;
    for (const Operand& number : numbers) operands.push_back(number_operand(form, number));
    if (form.has_penalty) operands.push_back(argument(penalty, form.dtype));
    if (is_listed && update_rows(tensors[first], form, operands)) ++first;
    for (const size_t count = goes_one_by_one ? 1 : end - first; first < end; first += count)
      update_together(tensors.slice(first, count), form, operands);
  }
}

}  // namespace

void adam_update_(ArrayRef<AdamTensors> tensors, const AdamFactors& factors, const Operand& rate, const Operand& eps) {
  std::vector<UpdatedTensors> all;
  all.reserve(tensors.size());
  for (const auto& [parameter, gradient, mean, square, largest] : tensors)
    all.push_back({.parameter = &parameter,
                   .gradient = &gradient,
                   .states = {&mean, &square, largest.defined() ? &largest : nullptr}});
  const auto [beta1, beta2, penalty, decay] = factors;
  update(kAdam, all, {beta1, 1 - beta1, beta2, 1 - beta2, rate, eps, 1 - decay}, penalty, decay != 0);
}

void detail::sgd_update_(ArrayRef<UpdatedTensors> tensors, double rate, double penalty, double momentum,
                         const Operand& gradient_share, bool is_nesterov) {
  update(kSgd, tensors, {rate, momentum, gradient_share}, penalty, is_nesterov, /*skips_zeros=*/momentum == 0);
}

void detail::rmsprop_update_(ArrayRef<UpdatedTensors> tensors, double rate, double penalty, double alpha, double eps,
                             double momentum) {
  update(kRmsprop, tensors, {rate, alpha, 1 - alpha, eps, momentum}, penalty);
}

void detail::adagrad_update_(ArrayRef<UpdatedTensors> tensors, const Operand& rate, double penalty, double eps) {
  update(kAdagrad, tensors, {rate, eps}, penalty, false, /*skips_zeros=*/eps > 0);
}

}  // namespace weft
