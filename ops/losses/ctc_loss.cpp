// The loss of connectionist temporal classification, by the forward-backward algorithm of Graves and others. A label
// sequence of length L has 2L + 1 states: its labels, with blanks round them.
#include <limits>

#include "ops/composite.hpp"
#include "ops/loop.hpp"
#include "ops/losses.hpp"
#include "ops/windows.hpp"
#include "runtime/tensor/value_checks.hpp"

namespace weft {
namespace {

// The logarithm of a probability of zero. Unlike minus infinity, it makes no NaN in a difference.
constexpr double kImpossible = -1e30;

Variable impossible_like(const Variable& like) { return ad::constant(like.dtype(), kImpossible); }

// The log-probability of reaching each state at each time, from the start or from the end. The operands are the states'
// log-probabilities as [T, N, S], the scores before the first step, and what a skip into each state adds.
class CtcRecursion final : public ops::Operator {
 public:
  CtcRecursion(bool is_reversed, int64_t unrolled_length)
      : is_reversed_(is_reversed), unrolled_length_(unrolled_length) {}

  std::string name() const override { return is_reversed_ ? "ctc_beta" : "ctc_alpha"; }
  ops::Attributes attributes() const override {
    return {{"is_reversed", is_reversed_}, {"unrolled", unrolled_length_}};
  }

  ops::ValueTypes shape_rule(const ops::ShapeRule& rule) const override {
    for (const size_t operand : {1, 2}) rule.same(rule.shape(operand), rule.shape(0).slice(1));
    return {rule.type(0)};
  }

  ops::Variables decompose(const ops::Call& call) const override {
    const ops::Loop loop{.rows = call[0].shape()[0],
                         .is_reversed = is_reversed_,
                         .carried = {call[1]},
                         .sequences = {call[0]},
                         .invariants = {call[2]}};
    return run_loop(call, loop, [&](const ops::Iteration& at) { return step(at); }).stacked;
  }

 private:
  ops::LoopResults step(const ops::Iteration& at) const {
    const Variable& stay = at.carried[0];
    const auto from = [&](int64_t distance) {
      const int64_t shift = is_reversed_ ? -distance : distance;
      return ops::pad(stay, 1, shift, -shift, impossible_like(stay));
    };
    const Variable move = from(1);
    const Variable skip = from(2) + at.invariants[0];
    const Variable largest = pointwise(ScalarOp::max, pointwise(ScalarOp::max, stay, move), skip).detached();
    const auto share = [&](const Variable& score) { return pointwise(ScalarOp::exp, score - largest); };
    const Variable total = largest + pointwise(ScalarOp::log, share(stay) + share(move) + share(skip));
    const Variable next = pointwise(ScalarOp::max, total + reshape(at.blocks[0], stay.shape()), impossible_like(stay));
    return {.carried = {next}, .stacked = {reshape(next, at.blocks[0].shape())}};
  }

  bool is_reversed_;
  int64_t unrolled_length_;  // See loop_attribute().
};

// The graph of states of a whole batch. There is one more time step than the input has. After its own length, a sample
// can only stay in its last blank, so every sample's total is in the last step.
class Trellis {
 public:
  // `states` holds the class of each state, as [N, S]. The lengths and the last states are [N, 1].
  Trellis(const Variable& log_probs, const Variable& states, const Variable& lengths, const Variable& last_states)
      : classes_(log_probs.shape()[2]), steps_(log_probs.shape()[0]) {
    const Shape& shape = states.shape();
    const Variable zero = zero_like(log_probs);
    const Variable never = impossible_like(log_probs);
    const Variable positions(trace::iota(kInt64, shape[1]));
    index_ = expand(states, {steps_, shape[0], shape[1]});
    is_running_ = Variable(trace::iota(kInt64, {steps_ + 1, 1, 1})) < lengths;
    first_ = expand(select(positions == zero_like(positions), zero, never), shape);
    last_ = select(positions == last_states, zero, never);
    // A blank equals the state two before it, and so does a repeated label. Neither may be reached by a skip.
    skips_ = select(states == ops::pad(states, 1, 2, -2, runtime::integer(-1)), never, zero);
    const Variable own = pointwise(ScalarOp::max, ops::pad(gather(log_probs, 2, index_), 0, 0, 1, zero), never);
    emissions_ = select(is_running_, select(positions <= last_states, own, never), last_);
    alpha_ = recursion(false, first_, skips_);
  }

  // As [N, 1].
  Variable log_likelihoods() const {
    const Variable final_scores = reshape(piece(alpha_, {.dim = 0, .start = steps_, .length = 1}), last_.shape());
    return reduce(ScalarOp::add, only_where(last_ == zero_like(last_), final_scores), trace::only_dim(1), true);
  }

  // The probability that an alignment has each class at each time, as [T, N, C].
  Variable posteriors() const {
    const Variable beta = recursion(true, last_, ops::pad(skips_, 1, -2, 2, impossible_like(skips_)));
    const Variable of_states = pointwise(ScalarOp::exp, alpha_ + (beta - emissions_) - log_likelihoods());
    return scatter_add(without_last_step(of_states), 2, index_, classes_);
  }

  Variable is_running() const { return without_last_step(is_running_); }

 private:
  Variable without_last_step(const Variable& values) const {
    return piece(values, {.dim = 0, .start = 0, .length = steps_});
  }

  Variable recursion(bool is_reversed, const Variable& start, const Variable& skips) const {
    const int64_t unrolled = ops::loop_attribute(emissions_, steps_.constant() + 1);
    return ops::call<CtcRecursion>({emissions_, start, skips}, is_reversed, unrolled).front();
  }

  Size classes_;
  Size steps_;
  Variable index_;
  Variable is_running_;
  Variable first_;
  Variable last_;
  Variable skips_;
  Variable emissions_;
  Variable alpha_;
};

Variable has_no_alignment(const Variable& log_likelihoods) {
  return log_likelihoods < ad::constant(log_likelihoods.dtype(), kImpossible / 2);
}

// The operands are those of a Trellis, and the attribute is zero_infinity. The forward recursion that this records
// again is merged with the loss's own.
ad::Gradients ctc_vjp(const ad::VjpContext& at) {
  const Variable& log_probs = at.saved[0];
  const Trellis trellis(log_probs, at.saved[1], at.saved[2], at.saved[3]);
  const Variable gradient = (pointwise(ScalarOp::exp, log_probs) - trellis.posteriors()) * at.gradient;
  const Variable undefined =
      ad::constant(gradient.dtype(), at.attribute() != 0 ? 0 : std::numeric_limits<double>::quiet_NaN());
  return only_where(trellis.is_running(), select(has_no_alignment(trellis.log_likelihoods()), undefined, gradient));
}

constexpr ad::Vjp kCtcLoss{.saved = {.operands = ad::SavedValues::kAll}, .apply = ctc_vjp, .name = "CtcLossBackward0"};

Tensor column_beside(const Tensor& neighbour, IntArrayRef numbers) {
  return tensor(numbers, neighbour.options().dtype(kInt64)).view({std::ssize(numbers), 1});
}

// Each sample's labels as a row, with blanks after them.
Tensor padded_labels(const Tensor& targets, IntArrayRef lengths, bool are_joined, int64_t blank) {
  const int64_t longest = std::ranges::max(lengths);
  Ints starts;
  int64_t total = 0;
  for (const int64_t length : lengths) {
    WEFT_CHECK(length >= 0 && length <= targets.size(-1), "ctc_loss: a target length of ", length,
               " does not suit targets of shape ", targets.sizes());
    starts.push_back(std::exchange(total, total + (are_joined ? length : targets.size(-1))));
  }
  WEFT_CHECK(total == targets.numel(), "ctc_loss: the target lengths ", lengths, " do not suit targets of shape ",
             targets.sizes());
  const Tensor offsets = arange(longest, targets.options().dtype(kInt64));
  if (longest == 0) return offsets.expand({std::ssize(lengths), 0});
  const Tensor labels = targets.take((column_beside(targets, starts) + offsets).clamp(0, total - 1));
  return labels.to(kInt64).masked_fill(offsets >= column_beside(targets, lengths), blank);
}

std::vector<int64_t> lengths_in(const Tensor& lengths) {
  WEFT_CHECK(isIntegralType(lengths.dtype(), false), "ctc_loss: the lengths must be integers, but they are ",
             dtype_name(lengths.dtype()));
  std::vector<int64_t> numbers(lengths.numel());
  lengths.to(kInt64).copy_to(std::as_writable_bytes(std::span(numbers)));
  return numbers;
}

}  // namespace

Tensor native::ctc_loss(const Tensor& log_probs, const Tensor& targets, IntArrayRef input_lengths,
                        IntArrayRef target_lengths, int64_t blank, int64_t reduction, bool zero_infinity) {
  const char* const op = "ctc_loss";
  runtime::check_floating(op, log_probs.dtype());
  runtime::check_reduction(op, reduction);
  WEFT_CHECK((log_probs.dim() == 2 || log_probs.dim() == 3) && log_probs.numel() > 0, op,
             ": log_probs must be [T, N, C] or [T, C], but their shape is ", log_probs.sizes());
  WEFT_CHECK((targets.dim() == 1 || targets.dim() == 2) && isIntegralType(targets.dtype(), false), op,
             ": the targets must be a vector or a matrix of integers, but they are ", dtype_name(targets.dtype()),
             targets.sizes());
  const Tensor scores = runtime::in_compute_dtype(log_probs.dim() == 2 ? log_probs.unsqueeze(1) : log_probs);
  const Ints sizes = trace::to_ints(scores.sizes());
  WEFT_CHECK(blank >= 0 && blank < sizes[2], op, ": blank is ", blank, ", but there are ", sizes[2], " classes");
  WEFT_CHECK(std::ssize(input_lengths) == sizes[1] && std::ssize(target_lengths) == sizes[1], op, ": a batch of ",
             sizes[1], " needs as many lengths, but got ", input_lengths.size(), " and ", target_lengths.size());
  for (const int64_t length : input_lengths)
    WEFT_CHECK(length >= 0 && length <= sizes[0], op, ": an input length is ", length, ", but there are ", sizes[0],
               " steps");

  const bool are_joined = targets.dim() == 1 && log_probs.dim() == 3;
  const Tensor labels = wrap(runtime::checked_integers(
      padded_labels(targets.to(scores.device()), target_lengths, are_joined, blank),
      {.lowest = 0, .highest = sizes[2] - 1}, {.op = op, .text = "a target is not one of the classes"}));
  const Tensor states =
      weft::constant_pad_nd(weft::constant_pad_nd(labels.unsqueeze(2), {1, 0}, blank).flatten(1), {0, 1}, blank);
  const Tensor label_counts = column_beside(scores, target_lengths);
  const ad::Variables operands{runtime::with_shape(op, read(scores), trace::to_shape(sizes)), read(states),
                               read(column_beside(scores, input_lengths)), read(label_counts * 2)};
  const Variable totals = Trellis(operands[0].detached(), operands[1], operands[2], operands[3]).log_likelihoods();
  const Variable endless = ad::constant(totals.dtype(), zero_infinity ? 0 : std::numeric_limits<double>::infinity());
  const Tensor losses =
      wrap(with_vjp(kCtcLoss, select(has_no_alignment(totals), endless, -totals), operands, zero_infinity ? 1 : 0));
  if (reduction == Reduction::Mean) return (losses / label_counts.clamp_min(1)).mean().to(log_probs.dtype());
  return (reduction == Reduction::Sum || log_probs.dim() == 2 ? losses.sum() : losses.squeeze(1)).to(log_probs.dtype());
}

Tensor native::ctc_loss(const Tensor& log_probs, const Tensor& targets, const Tensor& input_lengths,
                        const Tensor& target_lengths, int64_t blank, int64_t reduction, bool zero_infinity) {
  return weft::ctc_loss(log_probs, targets, lengths_in(input_lengths), lengths_in(target_lengths), blank, reduction,
                        zero_infinity);
}

}  // namespace weft
