// Writes, gradients, reads and dropped handles.
#include "tests/runtime/programs/moves.hpp"
#include "tests/runtime/programs/vocabulary.hpp"
#include "weft/core.hpp"

namespace weft::programs {
namespace {

constexpr size_t kMostReads = 8;

bool overlaps_itself(const Tensor& tensor) {
  for (int64_t dim = 0; dim < tensor.dim(); ++dim) {
    if (tensor.size(dim) > 1 && tensor.stride(dim) == 0) return true;
  }
  return false;
}

// The sum of a few tensors that depend on parameters, if there are any.
std::optional<Slot> random_loss(Draft& draft) {
  std::vector<Slot> terms;
  const int64_t wanted = draft.random().between(1, 3);
  for (int attempt = 0; attempt < 8 && std::ssize(terms) < wanted; ++attempt) {
    const Slot slot = draft.any();
    if (!draft.tensor(slot).requires_grad()) continue;
    Extents shape = draft.sizes(slot);
    for (Extent& extent : shape) extent = is_fixed(extent) || draft.random().chance(0.3) ? extent : 1;
    terms.push_back(draft.random().chance(0.7) ? random_binary(draft, slot, draft.input(shape)) : slot);
  }
  if (terms.empty()) return std::nullopt;
  std::string text;
  for (const Slot term : terms) text += str(text.empty() ? "" : " + ", term, ".sum()");
  return draft.define(text, terms, [=](Frame& frame) {
    Tensor loss = frame[terms[0]].sum();
    for (size_t i = 1; i < terms.size(); ++i) loss = loss + frame[terms[i]].sum();
    return loss;
  });
}

void descend(Draft& draft, Slot parameter, Slot gradient) {
  const Varying<Scalar> rate = draft.scalar();
  draft.perform(str("NoGradGuard(), ", parameter, ".sub_(", gradient, ".tanh(), ", rate, ")"), {parameter, gradient},
                [=](Frame& frame) {
                  const NoGradGuard no_grad;
                  frame[parameter].sub_(frame[gradient].tanh(), frame[rate]);
                });
}

void evaluate_together(Draft& draft, const std::vector<Slot>& slots) {
  draft.evaluate(str("eval(", ArrayRef<Slot>(slots), ")"), {}, [=](Frame& frame) {
    std::vector<Tensor> tensors;
    std::ranges::transform(slots, std::back_inserter(tensors), [&](Slot slot) { return frame[slot]; });
    eval(tensors);
  });
}

void add_end_step(Draft& draft) {
  draft.evaluate("end_step()", {}, [](Frame&) { end_step(); });
}

}  // namespace

void add_write(Draft& draft) {
  support::Random& random = draft.random();
  const Slot base = draft.any();
  Slot target = base;
  for (int64_t views = random.between(0, 2); views > 0; --views) target = random_view(draft, target);
  if (draft.holds_in_some_round(target, overlaps_itself)) return;

  const Slot source = draft.broadcastable_to(draft.sizes(target));
  const Varying<Scalar> scalar = draft.scalar();
  const bool is_tracked = !draft.may_alias_parameter(target);
  const auto write = [&](const std::string& text, const auto& change) {
    draft.perform(str(is_tracked ? "" : "NoGradGuard(), ", target, '.', text), {target, source}, [=](Frame& frame) {
      const AutoGradMode grad_mode(is_tracked);
      change(frame[target], frame[source], frame[scalar]);
    });
  };
  using In = const Tensor&;
  switch (random.below(5)) {
    case 0: write(str("copy_(", source, ")"), [](In to, In from, const Scalar&) { to.copy_(from); }); break;
    case 1: write(str("add_(", source, ")"), [](In to, In from, const Scalar&) { to.add_(from); }); break;
    case 2: write(str("mul_(", source, ")"), [](In to, In from, const Scalar&) { to.mul_(from); }); break;
    case 3: write(str("fill_(", scalar, ")"), [](In to, In, const Scalar& value) { to.fill_(value); }); break;
    default: write(str("mul_(", scalar, ")"), [](In to, In, const Scalar& value) { to.mul_(value); }); break;
  }
  if (random.chance(0.5)) random_unary(draft, base);
}

void add_backward(Draft& draft) {
  const std::optional<Slot> found = random_loss(draft);
  if (!found) return;
  const Slot loss = *found;
  if (draft.random().chance(0.2)) draft.observe(loss);
  draft.perform(str("if (", loss, ".requires_grad()) ", loss, ".backward([], true)"), {loss}, [=](Frame& frame) {
    if (frame[loss].requires_grad()) frame[loss].backward({}, true);
  });
  const bool descends = draft.random().chance(0.4);
  for (const Slot parameter : draft.parameters()) {
    if (!draft.tensor(parameter).grad().defined()) continue;
    const Slot gradient =
        draft.define(str(parameter, ".grad()"), {parameter}, [=](Frame& frame) { return frame[parameter].grad(); });
    if (descends) descend(draft, parameter, gradient);
  }
}

// The gradient keeps its grad_fn, so a later pass takes a second derivative.
void add_gradient(Draft& draft) {
  const std::optional<Slot> found = random_loss(draft);
  if (!found || draft.parameters().empty()) return;
  const Slot loss = *found;
  const Slot parameter = draft.random().one_of(draft.parameters());
  draft.define(str("bounded_gradient(", loss, ", ", parameter, ")"), {loss, parameter},
               [=](Frame& frame) { return bounded_gradient(frame[loss], frame[parameter]); });
}

void add_early_read(Draft& draft) {
  switch (draft.random().below(4)) {
    case 0: add_end_step(draft); break;
    case 1: evaluate_together(draft, {draft.any(), draft.any()}); break;
    default: draft.observe(draft.any()); break;
  }
}

void add_drop(Draft& draft) {
  const double share = draft.random().one_of({0.3, 1.0});
  for (const Slot slot : std::vector(draft.live())) {
    if (draft.is_used(slot) && !draft.may_alias_parameter(slot) && draft.random().chance(share)) draft.drop(slot);
  }
}

// Reads the results that nothing has used, and a few others. Of the rest, some handles stay alive.
void add_final_reads(Draft& draft) {
  support::Random& random = draft.random();
  const double dropped_share = random.one_of({0.0, 0.7, 1.0, 1.0});
  const double read_share = random.one_of({0.0, 0.1, 0.3});
  std::vector<Slot> newest_first(draft.live().rbegin(), draft.live().rend());
  std::vector<Slot> wanted;
  for (const Slot slot : newest_first) {
    const bool is_parameter = std::ranges::count(draft.parameters(), slot) > 0;
    const bool is_result = !draft.is_used(slot) && wanted.size() < kMostReads;
    if (wanted.empty() || is_result || is_parameter || random.chance(read_share)) {
      wanted.push_back(slot);
    } else if (random.chance(dropped_share)) {
      draft.drop(slot);
    }
  }
  if (random.chance(0.25)) add_end_step(draft);
  if (random.chance(0.7)) evaluate_together(draft, wanted);
  random.shuffle(wanted);
  for (const Slot slot : wanted) draft.observe(slot);
}

}  // namespace weft::programs
