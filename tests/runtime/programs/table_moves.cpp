// Any op of the op table. Its operands are the table's own, exactly, so no rounding can cross one of its kinks or
// steps.
#include "tests/ops/outcome.hpp"
#include "tests/runtime/programs/moves.hpp"
#include "tests/runtime/programs/vocabulary.hpp"

namespace weft::programs {
namespace {

constexpr int64_t kHighestRank = 4;

// The same elements, which now depend on other work in the program.
Slot entangled(Draft& draft, Slot slot) {
  const Tensor& own = draft.tensor(slot);
  if (own.scalar_type() != draft.dtype() || own.dim() > kHighestRank || !draft.fits(draft.sizes(slot))) return slot;
  const Slot other = draft.with_shape(draft.sizes(slot));
  return draft.hidden(draft.define(str(slot, " + ", other, ".detach().nan_to_num() * 0"), {slot, other},
                                   [=](Frame& frame) { return frame[slot] + frame[other].detach().nan_to_num() * 0; }));
}

std::vector<Slot> define_operands(Draft& draft, size_t number) {
  const std::vector<op_table::Input>* const inputs = &table_samples()[number].sample->inputs;
  std::vector<Slot> operands =
      draft.define_many(str("sample_inputs(", number, ")"), {}, inputs->size(),
                        [inputs, dtype = draft.dtype()](Frame&) { return make_inputs(*inputs, dtype); });
  for (const Slot operand : operands) {
    if (draft.tensor(draft.hidden(operand)).requires_grad()) draft.note_parameter(operand);
  }
  for (Slot& operand : operands) operand = draft.random().chance(0.5) ? entangled(draft, operand) : operand;
  return operands;
}

// Its first result is brought near 1, and made as sensitive to rounding as an input is. Then later steps may use it.
void weave_in(Draft& draft, size_t number) {
  const op_table::Call call = table_samples()[number].sample->call;
  const std::vector<Slot> operands = define_operands(draft, number);
  const std::string text = str("sample_result(", number, ", ", ArrayRef<Slot>(operands), ") /* ", call.text, " */");
  const Slot result = draft.hidden(draft.define(text, operands, [=](Frame& frame) {
    std::vector<Tensor> tensors;
    std::ranges::transform(operands, std::back_inserter(tensors), [&](Slot operand) { return frame[operand]; });
    return call(tensors).at(0);
  }));
  if (draft.tensor(result).scalar_type() != draft.dtype() || draft.tensor(result).dim() > kHighestRank) return;
  const Slot noise = draft.input(draft.sizes(result));
  draft.define(str(result, ".nan_to_num().tanh() + ", noise), {result, noise},
               [=](Frame& frame) { return frame[result].nan_to_num().tanh() + frame[noise]; });
}

}  // namespace

void add_table_op(Draft& draft) {
  const auto number = static_cast<size_t>(draft.random().below(std::ssize(table_samples())));
  const auto [row, sample] = table_samples()[number];
  if (draft.is_portable() && (sample->call.is_weft_only || draws_random_numbers(*row, *sample))) return;
  const bool may_weave_in = draft.is_real() && std::ranges::count(row->dtypes, draft.dtype()) > 0 &&
                            row->gradient != op_table::Gradient::rounded;
  if (may_weave_in && draft.random().chance(0.7)) return weave_in(draft, number);
  if (draft.is_portable()) return;  // tests/oracle compares the samples on their own, with a finer judge.
  const ScalarType dtype = draft.random().one_of(row->dtypes);
  draft.evaluate(str("observe_sample(", number, ", ", constant_name(dtype), ") /* ", sample->call.text, " */"), {},
                 [=](Frame& frame) { observe_sample(frame, number, dtype); });
}

}  // namespace weft::programs
