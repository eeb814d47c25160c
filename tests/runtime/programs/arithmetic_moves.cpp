// Pointwise ops, reductions and matmuls. They keep values near 1, so that one tolerance serves every program.
#include "tests/runtime/programs/moves.hpp"
#include "tests/runtime/programs/vocabulary.hpp"
#include "weft/core.hpp"

namespace weft::programs {
namespace {

// Keeps the reference interpreter to milliseconds a matmul.
constexpr int64_t kMostMultiplications = 8'000'000;

// In `text`, '$' stands for each operand in turn.
template <class Function>
struct Formula {
  std::string_view text;
  Function* compute;
};

template <class... Operands>
std::string fill_in(std::string_view pattern, const Operands&... operands) {
  std::string text(pattern);
  for (const std::string& operand : {str(operands)...}) {
    if (const size_t at = text.find('$'); at != std::string::npos) text.replace(at, 1, operand);
  }
  return text;
}

using Unary = Formula<Tensor(const Tensor&, const Scalar&)>;
using Binary = Formula<Tensor(const Tensor&, const Tensor&)>;

// These round alike in any mode, so they serve every dtype.
constexpr std::array kExactUnary{
    Unary{"$ * $", [](const Tensor& x, const Scalar& s) { return x * s; }},
    Unary{"$ + $", [](const Tensor& x, const Scalar& s) { return x + s; }},
    Unary{"-($ - $)", [](const Tensor& x, const Scalar& s) { return -(x - s); }},
    Unary{"$.clone()", [](const Tensor& x, const Scalar&) { return x.clone(); }},
};

// Kinks are moved away from 0, where values that cancel would sit.
constexpr std::array kRealUnary{
    Unary{"$.tanh()", [](const Tensor& x, const Scalar&) { return x.tanh(); }},
    Unary{"$.sigmoid()", [](const Tensor& x, const Scalar&) { return x.sigmoid(); }},
    Unary{"($ * $).sin()", [](const Tensor& x, const Scalar& s) { return (x * s).sin(); }},
    Unary{"($ + 0.123).relu()", [](const Tensor& x, const Scalar&) { return (x + 0.123).relu(); }},
    Unary{"(-$.square()).exp()", [](const Tensor& x, const Scalar&) { return (-x.square()).exp(); }},
    Unary{"($.square() + 1).log()", [](const Tensor& x, const Scalar&) { return (x.square() + 1).log(); }},
    Unary{"($.pow(2) + 1).rsqrt()", [](const Tensor& x, const Scalar&) { return (x.pow(2) + 1).rsqrt(); }},
    Unary{"$.to(kFloat64).neg().to(program_dtype())",
          [](const Tensor& x, const Scalar&) { return x.to(kFloat64).neg().to(x); }},
    Unary{"$.detach() * $", [](const Tensor& x, const Scalar& s) { return x.detach() * s; }},
};

constexpr std::array kExactBinary{
    Binary{"$ + $", [](const Tensor& a, const Tensor& b) { return a + b; }},
    Binary{"$ - $", [](const Tensor& a, const Tensor& b) { return a - b; }},
    Binary{"$ * $", [](const Tensor& a, const Tensor& b) { return a * b; }},
    Binary{"where_above($, 0.123, $)", [](const Tensor& a, const Tensor& b) { return where(a > 0.123, a, b); }},
};

constexpr std::array kRealBinary{
    Binary{"$ / ($.square() + 1)", [](const Tensor& a, const Tensor& b) { return a / (b.square() + 1); }},
    Binary{"$.sigmoid() * $.tanh()", [](const Tensor& a, const Tensor& b) { return a.sigmoid() * b.tanh(); }},
    Binary{"maximum($ + 0.123, $)", [](const Tensor& a, const Tensor& b) { return maximum(a + 0.123, b); }},
};

Slot scale(Draft& draft, Slot slot, const Extent& terms) {
  if (most(terms) <= 4) return slot;
  const int64_t divisor = std::llround(std::sqrt(most(terms)));
  return draft.define(str(slot, " / ", divisor), {slot}, [=](Frame& frame) { return frame[slot] / divisor; });
}

Slot record_matmul(Draft& draft, Slot left, Slot right) {
  return draft.define(str(left, ".matmul(", right, ")"), {left, right},
                      [=](Frame& frame) { return matmul(frame[left], frame[right]); });
}

Slot sum(Draft& draft, Slot left, Slot right) {
  return draft.define(str(left, " + ", right), {left, right}, [=](Frame& frame) { return frame[left] + frame[right]; });
}

// Stored either way round.
Slot matrix(Draft& draft, Extents shape) {
  if (draft.random().chance(0.6)) return draft.with_shape(shape);
  std::swap(shape[shape.size() - 1], shape[shape.size() - 2]);
  return draft.transpose(draft.with_shape(shape), -1, -2);
}

Extent rows_of(Extents shape) {
  shape.pop_back();
  return count_of(shape);
}

}  // namespace

bool matmul_fits(const Draft& draft, const Extent& rows, const Extent& depth, const Extent& columns) {
  return draft.fits({max(rows, depth), columns}) && most(rows * depth * columns) <= kMostMultiplications;
}

Slot scaled_matmul(Draft& draft, Slot left, const Extent& columns) {
  const Extent depth = draft.sizes(left).back();
  return scale(draft, record_matmul(draft, left, matrix(draft, {depth, columns})), depth);
}

Slot random_unary(Draft& draft, Slot slot) {
  support::Random& random = draft.random();
  const Unary op = draft.is_real() && random.chance(0.6) ? random.one_of(kRealUnary) : random.one_of(kExactUnary);
  const Varying<Scalar> scalar = draft.scalar();
  return draft.define(fill_in(op.text, slot, scalar), {slot},
                      [=](Frame& frame) { return op.compute(frame[slot], frame[scalar]); });
}

Slot random_binary(Draft& draft, Slot left, Slot right) {
  support::Random& random = draft.random();
  const Binary op = draft.is_real() && random.chance(0.3) ? random.one_of(kRealBinary) : random.one_of(kExactBinary);
  if (random.chance(0.5)) std::swap(left, right);
  return draft.define(fill_in(op.text, left, right), {left, right},
                      [=](Frame& frame) { return op.compute(frame[left], frame[right]); });
}

void add_unary(Draft& draft) { random_unary(draft, draft.any()); }

void add_binary(Draft& draft) {
  const Slot left = draft.any();
  random_binary(draft, left, draft.broadcastable_to(draft.sizes(left)));
}

void add_reduction(Draft& draft) {
  support::Random& random = draft.random();
  const Slot slot = draft.any_of_rank(1, 4);
  const Extents shape = draft.sizes(slot);
  Sizes dims(shape.size());
  std::iota(dims.begin(), dims.end(), 0);
  random.shuffle(dims);
  dims.resize(random.chance(0.6) ? 1 : random.between(1, std::ssize(dims)));
  Extent terms = 1;
  for (const int64_t dim : dims) terms = terms * shape[dim];
  Extents kept = shape;
  for (const int64_t dim : dims) kept[dim] = 1;
  // An empty tensor's other dims may be vast.
  if (least(terms) == 0 && !draft.fits(kept)) return;
  const bool keepdim = random.chance(0.5);
  const std::string arguments = str("(Sizes", IntArrayRef(dims), keepdim ? ", true)" : ", false)");
  const auto reduce = [&](const std::string& text, const auto& compute) {
    return draft.define(str(slot, '.', text), {slot},
                        [=](Frame& frame) { return disturbed(frame, compute(frame[slot])); });
  };

  Slot result;
  if (least(terms) > 0 && (draft.is_narrow() || random.chance(0.25))) {
    // Rounding decides ties, and ties decide this op's gradient.
    result = reduce("detach().amax" + arguments, [=](const Tensor& x) { return x.detach().amax(dims, keepdim); });
  } else if (draft.is_narrow() && most(terms) > 0) {
    return;  // Its sums do not round alike in every mode.
  } else if (!draft.is_real()) {
    result =
        reduce("sum" + arguments + ".to(program_dtype())", [=](const Tensor& x) { return x.sum(dims, keepdim).to(x); });
  } else if (least(terms) > 0 && random.chance(0.15)) {
    result = reduce(str("var(Sizes", IntArrayRef(dims), ", false, ", keepdim ? "true)" : "false)"),
                    [=](const Tensor& x) { return x.var(dims, false, keepdim); });
  } else if (least(terms) > 0 && random.chance(0.5)) {
    result = reduce("mean" + arguments, [=](const Tensor& x) { return x.mean(dims, keepdim); });
  } else {
    result = scale(draft, reduce("sum" + arguments, [=](const Tensor& x) { return x.sum(dims, keepdim); }), terms);
  }
  if (keepdim && random.chance(0.7)) random_binary(draft, slot, result);
}

void add_softmax(Draft& draft) {
  if (!draft.is_real()) return;
  const Slot slot = draft.any_of_rank(1, 4);
  const int64_t dim = draft.random().chance(0.5) ? -1 : draft.random().below(draft.tensor(slot).dim());
  const bool takes_log = draft.random().chance(0.4);
  draft.define(str(slot, takes_log ? ".log_softmax(" : ".softmax(", dim, ")"), {slot},
               [=](Frame& frame) { return takes_log ? frame[slot].log_softmax(dim) : frame[slot].softmax(dim); });
}

void add_running_sum(Draft& draft) {
  if (!draft.is_real()) return;
  const Slot slot = draft.any_of_rank(1, 4);
  const int64_t dim = draft.random().below(draft.tensor(slot).dim());
  const Slot sums =
      draft.define(str(slot, ".cumsum(", dim, ")"), {slot}, [=](Frame& frame) { return frame[slot].cumsum(dim); });
  scale(draft, sums, draft.sizes(slot)[dim]);
}

// Rounding decides the order of near ties, and so their gradients.
void add_sort(Draft& draft) {
  const Slot slot = draft.any_of_rank(1, 4);
  const int64_t dim = draft.random().below(draft.tensor(slot).dim());
  const bool falls = draft.random().chance(0.5);
  draft.define(str("std::get<0>(", slot, ".detach().sort(", dim, falls ? ", true))" : "))"), {slot},
               [=](Frame& frame) { return std::get<0>(frame[slot].detach().sort(dim, falls)); });
}

// A matmul with a matrix or a vector, often with a bias and an activation after it.
void add_layer(Draft& draft) {
  if (!draft.is_real()) return;
  support::Random& random = draft.random();
  const Slot x = draft.any_of_rank(1, 3);
  const Extent depth = draft.sizes(x).back();
  const Extent columns = draft.size();
  if (!matmul_fits(draft, rows_of(draft.sizes(x)), depth, columns)) return;
  Slot y = record_matmul(draft, x, random.chance(0.1) ? draft.with_shape({depth}) : matrix(draft, {depth, columns}));
  if (random.chance(0.7)) y = scale(draft, y, depth);
  if (random.chance(0.5)) y = sum(draft, y, draft.broadcastable_to(draft.sizes(y)));
  if (random.chance(0.5)) random_unary(draft, y);
}

void add_batched_matmul(Draft& draft) {
  if (!draft.is_real()) return;
  const Slot x = draft.any_of_rank(3, 4);
  Extents shape = draft.sizes(x);
  const Extent depth = shape.back();
  const Extent rows = rows_of(shape);
  shape.end()[-2] = depth;
  shape.back() = draft.size();
  if (draft.random().chance(0.2)) shape[0] = 1;
  if (!matmul_fits(draft, rows, depth, shape.back()) || !draft.fits(shape)) return;
  scale(draft, record_matmul(draft, x, matrix(draft, shape)), depth);
}

void add_sum_of_matmuls(Draft& draft) {
  if (!draft.is_real()) return;
  const Extent rows = draft.size();
  const Extent columns = draft.size();
  Extent depth = draft.size();
  std::optional<Slot> total;
  for (int64_t terms = draft.random().between(2, 5); terms > 0; --terms) {
    if (draft.random().chance(0.3)) depth = draft.size();
    if (!matmul_fits(draft, rows, depth, columns) || !draft.fits({rows, depth})) continue;
    const Slot left = matrix(draft, {rows, depth});
    const Slot term = record_matmul(draft, left, matrix(draft, {depth, columns}));
    total = total ? sum(draft, *total, term) : term;
  }
  if (total) scale(draft, *total, depth);
}

// One weight serves several steps, each of which reads a cat of a new input and the last state.
void add_recurrence(Draft& draft) {
  if (!draft.is_real()) return;
  Slot state = draft.any_of_rank(2, 2);
  const Extent rows = draft.sizes(state)[0];
  const Extent width = draft.sizes(state)[1];
  const Extent features = draft.size();
  if (!matmul_fits(draft, 2 * rows, features + width, width) || !draft.fits({rows, features})) return;
  const Slot weight = matrix(draft, {features + width, width});
  std::vector<Slot> states;
  for (int64_t steps = draft.random().between(2, 4); steps > 0; --steps) {
    const Slot joined = join(draft, {draft.with_shape({rows, features}), state}, 1, false);
    state = random_unary(draft, scale(draft, record_matmul(draft, joined, weight), features + width));
    states.push_back(state);
  }
  if (draft.random().chance(0.5)) join(draft, states, draft.random().between(0, 2), true);
}

}  // namespace weft::programs
