// Each op, on tensors whose sizes are not known, against the same op on plain ones.
#include <gtest/gtest.h>

#include "tests/runtime/sizes/selection.hpp"

namespace weft {
namespace {

using indexing::Slice;
using support::error_of;
using support::Selection;
using support::Values;
using Tensors = std::vector<Tensor>;

// `a` is [n, 4], `b` is [m, 4] and `w` is [4, 4]: floats that require grad. `i` is [n] and `j` is [m]: int64s from 0
// to 3.
using Function = Tensors (*)(const Tensor& a, const Tensor& b, const Tensor& i, const Tensor& j, const Tensor& w);

struct Flow {
  const char* name;
  Function function;

  friend std::ostream& operator<<(std::ostream& out, const Flow& flow) { return out << flow.name; }
};

#define FLOW(name, ...)                                                                                             \
  Flow {                                                                                                            \
    #name, []([[maybe_unused]] const Tensor& a, [[maybe_unused]] const Tensor& b, [[maybe_unused]] const Tensor& i, \
              [[maybe_unused]] const Tensor& j,                                                                     \
              [[maybe_unused]] const Tensor& w) { return support::listed(__VA_ARGS__); }                            \
  }

// A copy of `base`, after `change`.
Tensor changed(const Tensor& base, const std::function<void(const Tensor&)>& change) {
  Tensor copy = base.clone();
  change(copy);
  return copy;
}

Tensor with_hook(const Tensor& tensor, const Tensor& replacement) {
  tensor.register_hook([replacement](const Tensor& /*gradient*/) { return replacement.detach(); });
  return tensor;
}

// The gradient of a new leaf with the elements of `elements`, after two passes.
Tensor twice_accumulated(const Tensor& elements, const Tensor& seed) {
  const Tensor leaf = elements.detach().requires_grad_();
  leaf.square().backward(seed);
  leaf.sin().sum().backward();
  return leaf.grad();
}

Tensor second_derivative(const Tensor& a, const Tensor& b) {
  return autograd::grad({(a * b).sin().sum()}, {a}, {}, true, true)[0];
}

struct Square : autograd::Function<Square> {
  static Tensor forward(autograd::AutogradContext* context, const Tensor& x) {
    context->save_for_backward({x});
    return x * x;
  }
  static Tensors backward(autograd::AutogradContext* context, const Tensors& gradients) {
    return {gradients[0] * context->get_saved_variables()[0] * 2};
  }
};

// These compute nothing while they are recorded, and have one plan for all sizes.
const std::vector<Flow> kLazy{
    FLOW(unary, (a.tanh() * 2 + 1).relu().sqrt()),
    FLOW(plain_operand, a* w[0] + w.sum()),
    FLOW(broadcast, a + b),
    FLOW(broadcast_chain, ((a * b + a) * b - a).tanh() + b * a),
    FLOW(broadcast_to_plain, a* w),
    FLOW(broadcast_last_dim, a.t() - b.t()),
    FLOW(broadcast_integers, (i * j < j) + i),
    FLOW(broadcast_bools, (a > 0).logical_xor(b > 0)),
    FLOW(where, where(b > 0, a, 2)),
    FLOW(masked_fill, a.masked_fill(b > 0, 2)),
    FLOW(lerp, a.lerp(b, w[1])),
    FLOW(clamp, a.clamp(b - 1, b + 1)),
    FLOW(complex, view_as_real(complex(a, b) * complex(b, a))),
    FLOW(casts, a.to(kFloat64).exp().to(kFloat16) + b.to(kFloat16)),
    FLOW(in_place, a.clone().mul_(2).add_(b).sigmoid_()),
    FLOW(copy, a.clone().copy_(b)),
    FLOW(copy_to_plain, w.clone().copy_(a)),
    FLOW(fill, changed(a, [](const Tensor& x) { x.select(1, 2).fill_(7); })),
    FLOW(write_to_slice, changed(a, [](const Tensor& x) { x.slice(0, 1, 3).mul_(3); })),
    FLOW(write_to_row, changed(a, [&](const Tensor& x) { x[-2] = w[0]; })),
    FLOW(write_to_view, changed(a, [](const Tensor& x) { x.view({-1, 8}).select(1, 5).neg_(); })),
    FLOW(contiguous, a.t().contiguous().view(-1)),
    FLOW(view, a.view({-1, 2})),
    FLOW(view_that_may_not_fit, a.view({-1, 3})),
    FLOW(view_as_plain, a.view({2, 6})),
    FLOW(view_as, a.view_as(b)),
    FLOW(reshape_copy, a.t().reshape({2, -1})),
    FLOW(reshape_copy_that_may_not_fit, a.t().reshape({-1, 8})),
    FLOW(reshape_as, a.t().reshape_as(b)),
    FLOW(flatten, a.unsqueeze(0).unflatten(2, {2, 2}).flatten(0, 2)),
    FLOW(unflatten, a.unflatten(0, {3, -1})),
    FLOW(squeeze, a.unsqueeze(2).squeeze({1, 2})),
    FLOW(permute, a.view({-1, 2, 2}).permute({2, 0, 1}) * 2),
    FLOW(expand, a.unsqueeze(1).expand({2, -1, 3, 4})),
    FLOW(expand_as, a.expand_as(b)),
    FLOW(expand_plain_as, w[0].expand_as(a)),
    FLOW(expand_to_plain, a.expand({3, 4})),
    FLOW(slice, Tensors{a.slice(0, 1), a.slice(0, 0, 2), a.slice(0, -4, -1), a.slice(0, 4, 2), a.slice(1, 1, 3)}),
    FLOW(slice_by_steps, Tensors{a.slice(0, 1, INT64_MAX, 2), a.slice(0, INT64_MIN, -1, 3)}),
    FLOW(narrow, a.narrow(0, 1, 2)),
    FLOW(narrow_from_end, a.narrow(0, -3, 2)),
    FLOW(select, a[0] * a[-1] + a.select(1, 3).sum()),
    FLOW(subscripts, a.index({Slice(1), indexing::None, 2})),
    FLOW(chunk_of_other_dim, a.chunk(2, 1)),
    FLOW(unbind_of_other_dim, a.unbind(1)),
    FLOW(split_with_sizes, a.split_with_sizes({1, 2})),
    FLOW(tensor_split_evenly, a.tensor_split(3)),
    FLOW(tensor_split_at, a.tensor_split({1, -1})),
    FLOW(flip, a.flip({0, 1})),
    FLOW(repeat, a.repeat({2, 2})),
    FLOW(triangles, a.tril(1) + a.triu(-2)),
    FLOW(pad, constant_pad_nd(a, {1, -1, 2, 1}, 5)),
    FLOW(sum, Tensors{a.sum(), a.sum(0), a.sum(1), i.sum()}),
    FLOW(mean, Tensors{a.mean(), a.mean(0), a.mean(1, true)}),
    FLOW(variance, Tensors{a.var(), a.var(0), a.std(0, false)}),
    FLOW(norm, Tensors{a.norm(), a.norm(1, 0), a.norm(3, 1)}),
    FLOW(largest_norm, a.norm(INFINITY, 0)),
    FLOW(amax, a.amax(0)),
    FLOW(max_of_other_dim, a.max(1)),
    FLOW(min, a.min(0)),
    FLOW(argmax, a.argmax()),
    FLOW(any, Tensors{(a > 1).any(), (a > -1).all(0)}),
    FLOW(prod_of_other_dim, a.prod(1)),
    FLOW(logsumexp, a.logsumexp(0)),
    FLOW(softmax, Tensors{a.softmax(0), a.log_softmax(1)}),
    FLOW(cumsum, Tensors{a.cumsum(0), i.cumsum(0)}),
    FLOW(sort, a.sort(0)),
    FLOW(topk, a.topk(2, 0)),
    FLOW(matmul, a.matmul(w).relu().matmul(w[0])),
    FLOW(matmul_inner, a.t().mm(b)),
    FLOW(matmul_inner_plain, w.mm(a)),
    FLOW(matmul_batches, a.view({-1, 2, 2}).matmul(b.view({-1, 2, 2}))),
    FLOW(bmm, a.unsqueeze(2).bmm(b.unsqueeze(1))),
    FLOW(addmm, b.addmm(a, w)),
    FLOW(dot, a.select(1, 0).dot(b.select(1, 1))),
    FLOW(linear, linear(a, w, w[2])),
    FLOW(linear_of_unknown_width, linear(w, a, b.select(1, 0))),
    FLOW(cat, cat({a, w, b * 2})),
    FLOW(cat_of_other_dim, cat({a, b}, 1)),
    FLOW(cat_beside_plain, cat({a, w}, 1)),
    FLOW(stack, stack({a, b, a}, 1)),
    FLOW(like, Tensors{zeros_like(a), full_like(i, 3), ones_like(a.t()) + a.t()}),
    FLOW(draws, Tensors{rand_like(a), randn_like(a.t()), randint_like(i, 9)}),
    FLOW(draws_in_place, zeros_like(a).uniform_() + zeros_like(a).exponential_()),
    FLOW(normal, normal(a, 2)),
    FLOW(dropout, dropout(a, 0.5, true)),
    FLOW(index_select_by, w.index_select(0, i)),
    FLOW(index_select_from, a.index_select(0, j)),
    FLOW(gather, a.gather(1, j.unsqueeze(1))),
    FLOW(gather_from, a.gather(0, j.unsqueeze(1))),
    FLOW(index, Tensors{w.index({i, j}), a.index({j - 1})}),
    FLOW(scatter, a.scatter(0, j.unsqueeze(1), b)),
    FLOW(scatter_add, a.scatter_add(1, j.unsqueeze(1), b)),
    FLOW(index_add, w.index_add(0, i, b)),
    FLOW(index_add_to, a.index_add(0, j, b)),
    FLOW(index_copy, w.index_copy(0, i, a)),
    FLOW(index_fill, a.index_fill(0, j, 2)),
    FLOW(index_put, w.index_put({i}, b, true)),
    FLOW(embedding, embedding(w, i, 1, true)),
    FLOW(embedding_from, embedding(a, j)),
    FLOW(one_hot, one_hot(i, 4)),
    FLOW(mse_loss, mse_loss(a, b)),
    FLOW(cross_entropy, cross_entropy_loss(a, j, w[0].detach().abs(), Reduction::Mean, 2, 0.1)),
    FLOW(cross_entropy_of_probabilities, cross_entropy_loss(a, b.softmax(1))),
    FLOW(nll_loss_of_unknown_classes, nll_loss(a.t(), tensor({0, 2, 1, 0}))),
    FLOW(hook, with_hook(a * 2, a * 3)),
    FLOW(accumulation, twice_accumulated(a, b.detach())),
    FLOW(second_derivative, second_derivative(a, b)),
    FLOW(roll, a.roll(2, 0)),
    FLOW(prod, a.prod(0)),
    FLOW(cut_by_pad, constant_pad_nd(a, {0, 0, -2, 1})),
    FLOW(custom_function, Square::apply(a)),
    FLOW(roll_back, a.roll(-7)),
    FLOW(glu, glu(a, 0)),
    FLOW(split_along, split_along(a, 0, 2).second),
    FLOW(activations, gelu(a) + silu(a) + elu(a) + softplus(a) + leaky_relu(a)),
    FLOW(division, Tensors{a.remainder(b), a.div(b, "floor"), i % (j + 1), a.abs().pow(b), a.atan2(b)}),
    FLOW(view_symint, a.view_symint({b.sym_size(0), 2, 2})),
    FLOW(reshape_symint, a.t().reshape_symint({a.sym_size(0) * 2, 2})),
    FLOW(expand_symint, w.expand_symint({a.sym_size(0) + b.sym_size(0), 4, -1})),
    FLOW(narrow_symint, a.narrow_symint(0, 1, b.sym_size(0))),
    FLOW(slice_symint, Tensors{w.slice_symint(0, a.sym_size(0)), a.slice_symint(0, 0, b.sym_size(0) / 2)}),
    FLOW(select_symint, w.select_symint(0, a.sym_size(0))),
    FLOW(split_symint, cat({a, b}).split_with_sizes_symint({b.sym_size(0), a.sym_size(0)})),
    FLOW(split_symint_that_may_not_fit, a.split_with_sizes_symint({b.sym_size(0), 0})),
    FLOW(factories_symint, Tensors{zeros_symint({a.sym_size(0) % 4, 2}), ones_symint(b.sym_sizes()),
                                   full_symint(a.sym_numel(), 2.5), i.new_ones_symint(a.sym_size(0).min(2))}),
    FLOW(draws_symint,
         Tensors{rand_symint(a.sym_sizes()), randn_symint(b.sym_numel()), randint_symint(9, i.sym_sizes())}),
    FLOW(unflatten_symint, a.flatten().unflatten_symint(0, {b.sym_size(0), 4})),
    FLOW(tensor_split_symint, w.tensor_split_symint({a.sym_size(0), b.sym_size(0)})),
    FLOW(topk_symint, a.topk_symint(b.sym_size(0), 0)),
    FLOW(size_as_operand, Tensors{a.sum(0) / (a.sym_size(0) + 1), b.sym_numel() - i, j < a.sym_size(0),
                                  scalar_tensor(a.sym_size(0)), arange_symint(b.sym_size(0))}),
};

// The same, but their results grow as the square of the size.
const std::vector<Flow> kLazyAndQuadratic{
    FLOW(broadcast_outer, a.unsqueeze(1) * b),
    FLOW(meshgrid, meshgrid({a.select(1, 0), b.select(1, 1)})),
    FLOW(matmul_outer, a.mm(b.t())),
    FLOW(einsum, Tensors{einsum("ni,mi->nm", {a, b}), einsum("ni,nj->ij", {a, b})}),
    FLOW(diag, a.select(1, 0).diag(1)),
    FLOW(repeat_symint, Tensors{w.repeat_symint({a.sym_size(0), 1}), a.repeat_interleave_symint(b.sym_size(0), 1)}),
};

Tensor doubled_outside(const Tensor& input) {
  const ExternalOp op{.name = "doubled",
                      .shapes = [](TensorList in) { return std::vector<TensorSpec>{{in[0].sizes().vec(), kFloat32}}; },
                      .run =
                          [](auto in, auto out) {
                            std::ranges::transform(in[0].template as<float>(), out[0].template as<float>().begin(),
                                                   [](float x) { return 2 * x; });
                          }};
  return op({input.detach()})[0];
}

Tensor shrunk_many_times(Tensor x) {
  for (int i = 0; i < 300; ++i) x = cat({x, x.sum(0, true) / 8}).slice(0, 0, 5).slice(0, 1);
  return x;
}

// These may compute a size, or an operand that must be checked.
const std::vector<Flow> kResolving{
    FLOW(squeeze, a.squeeze()),
    FLOW(unbind, a.unbind(0)),
    FLOW(chunk, a.chunk(2)),
    FLOW(split, a.split(2)),
    FLOW(view_of_transpose, a.t().view(-1)),
    FLOW(diagonal, a.diagonal(1)),
    FLOW(trace, a.trace()),
    FLOW(one_hot, one_hot(i)),
    FLOW(split_symint, w.split_symint(a.sym_size(0))),
    FLOW(split_by_unknown_count, w.tensor_split(i)),
    FLOW(cat_with_vector, cat({w, a.select(1, 0)})),
    FLOW(copy_from_higher_rank, w[0].clone().copy_(a)),
    FLOW(write_to_expanded, changed(a, [&](const Tensor& x) { x.expand_as(b).mul_(2); })),
    FLOW(size_that_may_be_negative, zeros_symint(a.sym_size(0) - b.sym_size(0))),
    FLOW(slice_from_either_end, w.slice_symint(0, a.sym_size(0) - b.sym_size(0))),
    FLOW(external_op, doubled_outside(a)),
    FLOW(bernoulli, a.detach().sigmoid().bernoulli()),
    FLOW(normal_of_tensors, normal(a, b.abs())),
    FLOW(multinomial, Tensors{a.exp().multinomial(2), a.exp().t().multinomial(5, true)}),
    FLOW(multinomial_of_few, a.exp().t().multinomial(2)),
    FLOW(long_formula, shrunk_many_times(a)),
};

enum class Origin : uint8_t { mask, split };

// What the program reads on the way. Reading a size makes it a number for what is recorded later.
enum class Reads : uint8_t { nothing, inputs, one_size, sizes_before_backward };

struct Setting {
  int64_t n = 0;
  int64_t m = 0;
  Origin origin = Origin::mask;
  Reads reads = Reads::nothing;
  int64_t rows = 6;
  ScalarType dtype = kFloat32;
};

struct Outcome {
  std::string error;
  std::vector<Values> values;  // The results, and then the gradients.
  int64_t early_evaluations = 0;
  int64_t plans_built = 0;
};

// `count` of the floats' rows, and as many labels.
std::pair<Tensor, Tensor> taken(const Tensor& floats, std::vector<double> labels, int64_t count,
                                const Setting& setting) {
  while (std::ssize(labels) < setting.rows) labels.push_back(labels[labels.size() / 3]);
  const Tensor integers = support::to_tensor({.dtype = kInt64, .sizes = {setting.rows}, .elements = labels});
  if (setting.origin == Origin::mask) {
    const Selection selection(count, setting.rows);
    return {selection.of(floats), selection.of(integers)};
  }
  const int64_t before = (setting.rows - count) / 2;
  const Tensor sizes = tensor({before, count, setting.rows - count - before});
  return {floats.split_with_sizes(sizes)[1], integers.split_with_sizes(sizes)[1]};
}

Outcome run(const Flow& flow, Mode mode, const Setting& setting) {
  const ModeGuard guard(mode);
  manual_seed(1);
  const auto leaf = [&](int64_t rows) { return randn({rows, 4}, setting.dtype).requires_grad_(); };
  const Tensors leaves{leaf(setting.rows), leaf(setting.rows), leaf(4)};
  eval(leaves);
  Outcome outcome;
  reset_stats();
  outcome.error = error_of([&] {
    const auto [a, i] = taken(leaves[0], {1, 0, 3, 2, 0, 1}, setting.n, setting);
    const auto [b, j] = taken(leaves[1], {0, 2, 1, 3, 1, 0}, setting.m, setting);
    if (setting.reads == Reads::inputs) eval({a, b, i, j, scalar_tensor(a.sym_numel() + b.sym_numel())});
    if (setting.reads == Reads::one_size) a.size(0);
    Tensors results = flow.function(a, b, i, j, leaves[2]);
    Tensor loss = zeros({});
    for (const Tensor& result : results) {
      if (result.requires_grad()) loss = loss + (result * result.detach().cos()).sum();
    }
    if (setting.reads == Reads::sizes_before_backward) (a.sym_numel() + b.sym_numel()).guard_int();
    if (loss.requires_grad()) loss.backward();
    for (const Tensor& each : leaves) results.push_back(each.grad().defined() ? each.grad() : zeros_like(each));
    outcome.early_evaluations = stats().evaluations;
    eval(results);
    outcome.plans_built = stats().plans_built;
    for (const Tensor& result : results) outcome.values.push_back(support::read(result));
  });
  support::forget_errors();
  return outcome;
}

// An in-place op may be blamed by either of its names.
std::string op_blamed(const std::string& error) { return error.substr(0, std::min(error.find(':'), error.find("_:"))); }

void expect_same(const Outcome& actual, const Outcome& expected) {
  ASSERT_EQ(op_blamed(actual.error), op_blamed(expected.error)) << actual.error << " | " << expected.error;
  ASSERT_EQ(actual.values.size(), expected.values.size());
  for (size_t i = 0; i < actual.values.size(); ++i) {
    const double tolerance = std::max(1e-4, 4 * support::epsilon(expected.values[0].dtype));
    const auto problem = support::difference(actual.values[i], expected.values[i], {tolerance, tolerance});
    EXPECT_FALSE(problem) << "tensor " << i << ": " << *problem;
  }
}

Outcome checked_run(const Flow& flow, const Setting& setting, Mode oracle = Mode::reference) {
  SCOPED_TRACE(str("n = ", setting.n, ", m = ", setting.m,
                   setting.origin == Origin::mask ? ", by masks" : ", by splits", ", reads ",
                   static_cast<int>(setting.reads)));
  Outcome outcome = run(flow, Mode::fused, setting);
  expect_same(outcome, run(flow, oracle, setting));
  return outcome;
}

// Sizes that agree, that broadcast, and that do neither.
const std::vector<std::pair<int64_t, int64_t>> kSizes{{3, 3}, {0, 0}, {1, 1}, {6, 6}, {4, 4}, {2, 2}, {1, 4},
                                                      {4, 1}, {0, 1}, {1, 0}, {2, 5}, {5, 2}, {5, 0}, {0, 5}};

class AnyFlow : public support::FusedTest, public testing::WithParamInterface<Flow> {};
class LazyFlow : public AnyFlow {};
class LinearFlow : public AnyFlow {};

TEST_P(LazyFlow, MatchesPlainSizesOnOnePlan) {
  for (const Origin origin : {Origin::mask, Origin::split}) {
    bool has_plan = false;
    for (const auto& [n, m] : kSizes) {
      const Outcome outcome = checked_run(GetParam(), {.n = n, .m = m, .origin = origin});
      EXPECT_EQ(outcome.early_evaluations, 0);
      if (outcome.error.empty() && std::exchange(has_plan, true)) {
        EXPECT_EQ(outcome.plans_built, 0);
      }
    }
    EXPECT_TRUE(has_plan);
  }
}

TEST_P(AnyFlow, MatchesPlainSizesWheneverTheyAreRead) {
  for (const Origin origin : {Origin::mask, Origin::split}) {
    for (const Reads reads : {Reads::nothing, Reads::inputs, Reads::one_size, Reads::sizes_before_backward}) {
      for (const auto& [n, m] : kSizes) checked_run(GetParam(), {.n = n, .m = m, .origin = origin, .reads = reads});
    }
  }
}

// Enough rows for blocks and threads. The plan is made for about half of them.
TEST_P(LinearFlow, MatchesPlainSizesAtScale) {
  constexpr int64_t kRows = 30'011;
  for (const Origin origin : {Origin::mask, Origin::split}) {
    for (const auto& [n, m] : {std::pair<int64_t, int64_t>{kRows, kRows}, {kRows - 1001, 1}, {4, 4}, {0, 0}})
      checked_run(GetParam(), {.n = n, .m = m, .origin = origin, .rows = kRows, .dtype = kFloat64}, Mode::eager);
  }
}

INSTANTIATE_TEST_SUITE_P(Lazy, LazyFlow, testing::ValuesIn(kLazy), testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Quadratic, LazyFlow, testing::ValuesIn(kLazyAndQuadratic), testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Lazy, AnyFlow, testing::ValuesIn(kLazy), testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Quadratic, AnyFlow, testing::ValuesIn(kLazyAndQuadratic), testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Resolving, AnyFlow, testing::ValuesIn(kResolving), testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Lazy, LinearFlow, testing::ValuesIn(kLazy), testing::PrintToStringParamName());

}  // namespace
}  // namespace weft
