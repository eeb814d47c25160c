// Ops whose results' sizes depend on values. Only programs whose sizes change have them.
#include "tests/runtime/programs/moves.hpp"
#include "weft/core.hpp"

namespace weft::programs {
namespace {

// More would make sums that are far from 1.
constexpr int64_t kMostWeights = 2000;

Extents leading_dims(Draft& draft, Slot slot) {
  Extents shape = draft.sizes(slot);
  if (draft.random().chance(0.7)) shape.resize(draft.random().between(1, std::ssize(shape)));
  return shape;
}

// A mask from the tensor's own values, unless rounding could change it.
std::optional<Slot> comparison(Draft& draft, Slot slot) {
  constexpr double kThreshold = 0.123;
  const bool is_close = draft.holds_in_some_round(slot, [](const Tensor& tensor) {
    const std::vector<double> elements = support::read(tensor).elements;
    return std::ranges::any_of(elements, [](double each) { return std::abs(each - kThreshold) < 1e-3; });
  });
  if (is_close) return std::nullopt;
  return draft.hidden(
      draft.define(str(slot, " > ", kThreshold), {slot}, [=](Frame& frame) { return frame[slot] > kThreshold; }));
}

Slot mask_for(Draft& draft, Slot slot) {
  const std::optional<Slot> own = draft.random().chance(0.3) ? comparison(draft, slot) : std::nullopt;
  return own ? *own : draft.mask(leading_dims(draft, slot));
}

// Some work on selected rows, which leaves their shape as it is.
Slot random_work(Draft& draft, Slot rows) {
  for (int64_t steps = draft.random().between(0, 3); steps > 0; --steps) {
    rows = draft.random().chance(0.5) ? random_unary(draft, rows)
                                      : random_binary(draft, rows, draft.broadcastable_to(draft.sizes(rows)));
  }
  return rows;
}

Slot look_up_rows(Draft& draft, Slot slot, Slot index) {
  return draft.define(str(slot, ".index([", index, "])"), {slot, index},
                      [=](Frame& frame) { return frame[slot].index({frame[index]}); });
}

void use_selection(Draft& draft, Slot rows) {
  random_work(draft, rows);
  if (draft.random().chance(0.6)) add_reduction(draft);
}

}  // namespace

void add_masked_select(Draft& draft) {
  const Slot slot = draft.any_of_rank(0, 4);
  Extents shape = draft.sizes(slot);
  for (Extent& extent : shape) extent = draft.random().chance(0.2) ? 1 : extent;
  const std::optional<Slot> own = draft.random().chance(0.4) ? comparison(draft, slot) : std::nullopt;
  const Slot mask = own ? *own : draft.mask(shape);
  const Slot rows = draft.define(str(slot, ".masked_select(", mask, ")"), {slot, mask},
                                 [=](Frame& frame) { return frame[slot].masked_select(frame[mask]); });
  use_selection(draft, rows);
}

void add_mask_index(Draft& draft) {
  const Slot slot = draft.any_of_rank(1, 4);
  use_selection(draft, draft.select_rows(slot, mask_for(draft, slot)));
}

void add_column_mask(Draft& draft) {
  const Slot slot = draft.any_of_rank(2, 4);
  const Slot mask = draft.mask({draft.sizes(slot)[1]});
  use_selection(draft, draft.define(str(slot, ".index([indexing::Slice(), ", mask, "])"), {slot, mask},
                                    [=](Frame& frame) { return frame[slot].index({indexing::Slice(), frame[mask]}); }));
}

// The root is NaN wherever it is not selected.
void add_selected_root(Draft& draft) {
  if (!draft.is_real()) return;
  const Slot slot = draft.any_of_rank(1, 4);
  const std::optional<Slot> mask = comparison(draft, slot);
  if (!mask) return;
  const Slot rows = draft.select_rows(slot, *mask);
  use_selection(draft, draft.define(str(rows, ".sqrt()"), {rows}, [=](Frame& frame) { return frame[rows].sqrt(); }));
}

void add_nonzero(Draft& draft) {
  const Slot slot = draft.any_of_rank(1, 4);
  const Slot mask = mask_for(draft, slot);
  const int64_t dim = draft.random().below(draft.tensor(mask).dim());
  const Slot index = draft.hidden(draft.define(str(mask, ".nonzero().select(1, ", dim, ")"), {mask},
                                               [=](Frame& frame) { return frame[mask].nonzero().select(1, dim); }));
  Extents shape = draft.sizes(slot);
  shape[dim] = draft.sizes(index)[0];
  if (!draft.fits(shape)) return draft.observe(index);
  use_selection(draft, draft.define(str(slot, ".index_select(", dim, ", ", index, ")"), {slot, index},
                                    [=](Frame& frame) { return frame[slot].index_select(dim, frame[index]); }));
}

void add_masked_write(Draft& draft) {
  support::Random& random = draft.random();
  const Slot source = draft.any_of_rank(1, 4);
  const Slot target =
      draft.define(str(source, ".clone()"), {source}, [=](Frame& frame) { return frame[source].clone(); });
  const Slot mask = mask_for(draft, target);
  const Slot rows = draft.select_rows(target, mask);
  const Slot values = random.chance(0.6) ? random_work(draft, rows) : draft.broadcastable_to(draft.sizes(rows));
  const bool accumulates = !draft.is_narrow() && random.chance(0.2);
  draft.perform(str(target, ".index_put_([", mask, "], ", values, accumulates ? ", true)" : ")"),
                {target, mask, values},
                [=](Frame& frame) { frame[target].index_put_({frame[mask]}, frame[values], accumulates); });
  random_unary(draft, target);
}

void add_masked_scatter(Draft& draft) {
  const Slot slot = draft.any_of_rank(1, 4);
  const Slot mask = draft.mask(draft.sizes(slot));
  const Slot source = draft.random().chance(0.5) ? random_work(draft, draft.select_rows(slot, mask))
                                                 : draft.with_shape(draft.sizes(slot));
  draft.define(str(slot, ".masked_scatter(", mask, ", ", source, ")"), {slot, mask, source},
               [=](Frame& frame) { return frame[slot].masked_scatter(frame[mask], frame[source]); });
}

void add_repeats(Draft& draft) {
  const Slot slot = draft.any_of_rank(1, 4);
  const int64_t dim = draft.random().below(draft.tensor(slot).dim());
  if (!draft.fits(draft.sizes(slot)) || least(draft.sizes(slot)[dim]) == 0) return;
  const Slot repeats = draft.indices({draft.sizes(slot)[dim]}, draft.random().between(1, 4));
  draft.define(str(slot, ".repeat_interleave(", repeats, ", ", dim, ")"), {slot, repeats},
               [=](Frame& frame) { return frame[slot].repeat_interleave(frame[repeats], dim); });
}

// Rows are dealt out by their counts, each group has a matmul of its own, and the results are joined.
void add_experts(Draft& draft) {
  if (!draft.is_real()) return;
  const Slot slot = draft.any_of_rank(2, 2);
  const Extents shape = draft.sizes(slot);
  const Extent columns = draft.size();
  if (!matmul_fits(draft, shape[0], shape[1], columns)) return;
  const int64_t experts = draft.random().between(2, 5);
  const Slot choice = draft.indices({shape[0]}, experts);
  const auto deal = [=](Frame& frame) {
    return split_with_sizes(frame[slot], bincount(frame[choice], {}, experts), 0);
  };
  std::vector<Slot> groups =
      draft.define_pieces(str("split_with_sizes(bincount(", choice, ", [], ", experts, "), 0)"), {slot, choice}, deal);
  for (Slot& group : groups) group = random_unary(draft, scaled_matmul(draft, group, columns));
  join(draft, groups, 0, false);
}

// Rows are looked up by the distinct indices, and then put back in the order of all of them.
void add_unique(Draft& draft) {
  const Slot slot = draft.any_of_rank(1, 4);
  Extents shape = draft.sizes(slot);
  const Extent bound = std::exchange(shape[0], draft.size());
  if (least(bound) == 0 || !draft.fits(shape)) return;
  const Slot index = draft.indices({shape[0]}, bound);
  const bool by_runs = draft.random().chance(0.3);
  const std::vector<Slot> parts = draft.define_many(
      str(by_runs ? "unique_consecutive(" : "_unique2(", index, by_runs ? ", true, true)" : ", true, true, true)"),
      {index}, 3, [=](Frame& frame) {
        const auto [distinct, inverse, counts] =
            by_runs ? unique_consecutive(frame[index], true, true) : _unique2(frame[index], true, true, true);
        return std::vector{distinct, inverse, counts};
      });
  for (const Slot part : parts) draft.hidden(part);
  if (draft.random().chance(0.3)) draft.observe(parts[2]);
  const Slot rows = random_work(draft, look_up_rows(draft, slot, parts[0]));
  look_up_rows(draft, rows, parts[1]);
}

// The largest index decides how many bins there are.
void add_weighted_counts(Draft& draft) {
  if (!draft.is_real()) return;
  const Slot weights = draft.any_of_rank(1, 1);
  if (most(draft.sizes(weights)[0]) > kMostWeights) return;
  const Slot index = draft.indices(draft.sizes(weights), max(draft.size(), 1));
  const int64_t fewest = draft.random().one_of({0, 0, 3});
  const auto count = [=](Frame& frame) {
    return bincount(frame[index], frame[weights].detach(), fewest).to(frame[weights]);
  };
  use_selection(draft,
                draft.define(str("bincount(", index, ", ", weights, ".detach(), ", fewest, ").to(program_dtype())"),
                             {index, weights}, count));
}

// This computes the size, if it depends on values, and later steps see a plain number.
void add_size_read(Draft& draft) {
  const Slot slot = draft.any();
  draft.evaluate(str("observe_count(", slot, ".numel())"), {slot},
                 [=](Frame& frame) { frame.observe_count(frame[slot].numel()); });
}

}  // namespace weft::programs
