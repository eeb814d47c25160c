// Views, splits, joins and lookups.
#include "tests/runtime/programs/moves.hpp"
#include "weft/core.hpp"

namespace weft::programs {
namespace {

// More than the planner tracks one by one.
constexpr int64_t kMostPieces = 80;

int64_t any_dim(Draft& draft, Slot slot) { return draft.random().below(draft.tensor(slot).dim()); }

// Merges two neighbouring dims, cuts one in two, or both.
Slot random_reshape(Draft& draft, Slot slot) {
  support::Random& random = draft.random();
  Extents shape = draft.sizes(slot);
  const bool merges = shape.size() > 3 || (shape.size() > 1 && random.chance(0.6));
  if (merges) {
    const int64_t dim = random.below(std::ssize(shape) - 1);
    shape[dim + 1] = shape[dim + 1] * shape[dim];
    shape.erase(shape.begin() + dim);
  }
  if (!merges || random.chance(0.4)) {
    const int64_t dim = random.below(std::ssize(shape));
    int64_t factor = std::max<int64_t>(1, most(draft.size()) * random.between(1, 6));
    for (const int64_t extent : shape[dim].by_round) factor = std::gcd(extent, factor);
    shape[dim] = shape[dim] / factor;
    shape.insert(shape.begin() + dim + random.between(0, 1), factor);
  }
  return draft.reshape(slot, shape);
}

Slot random_permute(Draft& draft, Slot slot) {
  Sizes dims(draft.sizes(slot).size());
  std::iota(dims.begin(), dims.end(), 0);
  draft.random().shuffle(dims);
  return draft.define_view(str("permute(", IntArrayRef(dims), ")"), slot,
                           [=](Frame& frame) { return frame[slot].permute(dims); });
}

Slot random_expand(Draft& draft, Slot slot) {
  Extents shape = draft.sizes(slot);
  const int64_t dim = draft.random().between(0, std::ssize(shape));
  const Extent extent = draft.size();
  // An empty tensor's other dims count too, since a reduction over the empty one keeps them.
  Extents widened{extent};
  for (const Extent& each : shape) widened.push_back(max(each, 1));
  if (shape.size() > 3 || !draft.fits(widened)) return slot;
  Extents asked(shape.size() + 1, -1);
  asked[dim] = extent;
  return draft.define_view(str("unsqueeze(", dim, ").expand(", ArrayRef<Extent>(asked), ")"), slot,
                           [=](Frame& frame) { return frame[slot].unsqueeze(dim).expand(frame[asked]); });
}

Slot random_narrow(Draft& draft, Slot slot) {
  const int64_t dim = any_dim(draft, slot);
  const Extent extent = draft.sizes(slot)[dim];
  const Extent length = draft.random().one_of({draft.size(), extent / 2, extent - 1, draft.length(extent)});
  return draft.narrow(slot, dim, min(max(length, 0), extent));
}

// Its bounds count from the ends, so it needs no size.
Slot random_trim(Draft& draft, Slot slot) {
  const int64_t dim = any_dim(draft, slot);
  const int64_t start = draft.random().between(-3, 3);
  const auto end = draft.random().one_of<int64_t>({-2, -1, 4, INT64_MAX});
  const int64_t step = draft.random().one_of({1, 1, 2, 3});
  return draft.define_view(str("slice(", dim, ", ", start, ", ", end, ", ", step, ")"), slot,
                           [=](Frame& frame) { return frame[slot].slice(dim, start, end, step); });
}

Slot random_select(Draft& draft, Slot slot) {
  const int64_t dim = any_dim(draft, slot);
  if (least(draft.sizes(slot)[dim]) == 0) return slot;
  const Extent index = draft.offset(draft.sizes(slot)[dim] - 1);
  return draft.define_view(str("select(", dim, ", ", index, ")"), slot,
                           [=](Frame& frame) { return frame[slot].select(dim, frame[index]); });
}

// One piece of a split, whose offset may differ from round to round.
Slot random_piece(Draft& draft, Slot slot) {
  const int64_t dim = any_dim(draft, slot);
  const Extent extent = draft.sizes(slot)[dim];
  if (least(extent) == 0) return slot;
  const Extent length = max(1, extent / draft.random().between(2, 6));
  const Extent piece = draft.offset(extent / length - 1);
  return draft.define_view(str("split(", length, ", ", dim, ").at(", piece, ")"), slot,
                           [=](Frame& frame) { return frame[slot].split(frame[length], dim)[frame[piece]]; });
}

Slot random_diagonal(Draft& draft, Slot slot) {
  if (draft.tensor(slot).dim() < 2) return slot;
  const int64_t offset = draft.random().between(-2, 2);
  return draft.define_view(str("diagonal(", offset, ", 0, -1)"), slot,
                           [=](Frame& frame) { return frame[slot].diagonal(offset, 0, -1); });
}

Slot random_stepped_slice(Draft& draft, Slot slot) {
  const int64_t dim = any_dim(draft, slot);
  const Extent extent = draft.sizes(slot)[dim];
  const int64_t step = draft.random().between(2, 4);
  const Extent span = max(0, extent - draft.random().between(0, 4));
  const Extent start = draft.offset(extent - span);
  return draft.define_view(
      str("slice(", dim, ", ", start, ", ", start, " + ", span, ", ", step, ")"), slot,
      [=](Frame& frame) { return frame[slot].slice(dim, frame[start], frame[start + span], step); });
}

std::vector<Slot> split_by_tensor(Draft& draft, Slot slot, int64_t dim, const Extents& lengths) {
  if (draft.random().chance(0.7)) {
    const Slot sizes = draft.numbers(lengths);
    return draft.define_pieces(str("split_with_sizes(", sizes, ", ", dim, ")"), {slot, sizes},
                               [=](Frame& frame) { return split_with_sizes(frame[slot], frame[sizes], dim); });
  }
  Extents boundaries(lengths.size() - 1);
  std::partial_sum(lengths.begin(), lengths.end() - 1, boundaries.begin());
  // Indices that go backwards make pieces that overlap.
  if (draft.random().chance(0.3)) draft.random().shuffle(boundaries);
  const Slot indices = draft.numbers(boundaries);
  return draft.define_pieces(str("tensor_split(", indices, ", ", dim, ")"), {slot, indices},
                             [=](Frame& frame) { return frame[slot].tensor_split(frame[indices], dim); });
}

std::vector<Slot> random_split(Draft& draft, Slot slot, int64_t dim) {
  support::Random& random = draft.random();
  const Extent extent = draft.sizes(slot)[dim];
  if (is_fixed(extent) && random.chance(0.5)) {
    const auto chunks = random.one_of<int64_t>({2, 2, 3, 3, 4, random.between(1, kMostPieces)});
    return draft.define_pieces(str("chunk(", chunks, ", ", dim, ")"), {slot},
                               [=](Frame& frame) { return frame[slot].chunk(chunks, dim); });
  }
  Extents lengths{extent};
  for (int64_t cuts = random.one_of({1, 1, 2, 2, 3, 4, 6}); cuts > 0; --cuts) {
    const Extent rest = lengths.back();
    lengths.back() = min(rest, random.chance(0.5) ? draft.size() : draft.length(rest));
    lengths.push_back(rest - lengths.back());
  }
  if (draft.sizes_change() && random.chance(0.6)) return split_by_tensor(draft, slot, dim, lengths);
  return draft.define_pieces(str("split(Sizes", ArrayRef<Extent>(lengths), ", ", dim, ")"), {slot},
                             [=](Frame& frame) { return frame[slot].split(frame[lengths], dim); });
}

std::vector<Slot> unbind(Draft& draft, Slot slot, int64_t dim) {
  return draft.define_pieces(str("unbind(", dim, ")"), {slot}, [=](Frame& frame) { return frame[slot].unbind(dim); });
}

bool can_unbind(Draft& draft, Slot slot, int64_t dim) {
  const Extent extent = draft.sizes(slot)[dim];
  return is_fixed(extent) && least(extent) >= 1 && most(extent) <= kMostPieces;
}

}  // namespace

Slot join(Draft& draft, const std::vector<Slot>& pieces, int64_t dim, bool stacks) {
  return draft.define(
      str(stacks ? "stack(" : "cat(", ArrayRef<Slot>(pieces), ", ", dim, ")"), pieces, [=](Frame& frame) {
        std::vector<Tensor> tensors;
        std::ranges::transform(pieces, std::back_inserter(tensors), [&](Slot piece) { return frame[piece]; });
        return stacks ? stack(tensors, dim) : cat(tensors, dim);
      });
}

Slot random_view(Draft& draft, Slot slot) {
  if (draft.tensor(slot).dim() == 0) return random_expand(draft, slot);
  const auto view = draft.random().one_of({random_reshape, random_reshape, random_permute, random_permute,
                                           random_expand, random_narrow, random_narrow, random_select, random_piece,
                                           random_diagonal, random_stepped_slice, random_trim});
  return view(draft, slot);
}

void add_view(Draft& draft) { random_view(draft, draft.any()); }

void add_split(Draft& draft) {
  const Slot slot = draft.any_of_rank(1, 4);
  const int64_t dim = any_dim(draft, slot);
  const bool unbinds = can_unbind(draft, slot, dim) && draft.random().chance(0.3);
  const std::vector<Slot> pieces = unbinds ? unbind(draft, slot, dim) : random_split(draft, slot, dim);
  const Slot left = draft.random().one_of(pieces);
  const Slot right = draft.random().one_of(pieces);
  if (draft.sizes(left) == draft.sizes(right)) random_binary(draft, left, right);
}

void add_cat(Draft& draft) {
  std::vector<Slot> pieces{draft.any_of_rank(1, 4)};
  const int64_t dim = any_dim(draft, pieces[0]);
  Extents shape = draft.sizes(pieces[0]);
  Extent elements = count_of(shape);
  for (int64_t more = draft.random().between(1, 4); more > 0; --more) {
    if (draft.random().chance(0.5)) shape[dim] = draft.size();
    elements = elements + count_of(shape);
    if (draft.fits({elements / 2})) pieces.push_back(draft.with_shape(shape));
  }
  draft.random().shuffle(pieces);
  join(draft, pieces, dim, false);
}

void add_stack(Draft& draft) {
  std::vector<Slot> pieces{draft.any_of_rank(0, 3)};
  const Extents shape = draft.sizes(pieces[0]);
  for (int64_t more = draft.random().between(1, 4); more > 0; --more) {
    if (draft.fits({(std::ssize(pieces) + 1) * count_of(shape) / 2})) pieces.push_back(draft.with_shape(shape));
  }
  join(draft, pieces, draft.random().between(0, std::ssize(shape)), true);
}

// Pieces may be changed, repeated, left out or reordered before they meet again.
void add_split_and_rejoin(Draft& draft) {
  support::Random& random = draft.random();
  const Slot slot = draft.any_of_rank(1, 4);
  const int64_t dim = any_dim(draft, slot);
  const bool unbinds = can_unbind(draft, slot, dim) && random.chance(0.4);
  std::vector<Slot> pieces = unbinds ? unbind(draft, slot, dim) : random_split(draft, slot, dim);
  const double changed_share = random.one_of({0.0, 0.5, 1.0});
  for (Slot& piece : pieces) piece = random.chance(changed_share) ? random_unary(draft, piece) : piece;
  if (random.chance(0.3)) random.shuffle(pieces);
  if (random.chance(0.2)) pieces.back() = pieces.front();
  if (pieces.size() > 1 && random.chance(0.2)) pieces.erase(pieces.begin() + random.below(std::ssize(pieces)));
  join(draft, pieces, unbinds ? any_dim(draft, slot) : dim, unbinds);
}

void add_rearrangement(Draft& draft) {
  const Slot slot = draft.any_of_rank(2, 4);
  const int64_t dim = any_dim(draft, slot);
  const int64_t amount = draft.random().between(0, 3);
  const auto rearrange = [&](const std::string& text, const auto& compute) {
    draft.define(text, {slot}, [=](Frame& frame) { return compute(frame[slot]); });
  };
  using In = const Tensor&;
  switch (draft.random().below(5)) {
    case 0: return rearrange(str(slot, ".roll(", amount, ", ", dim, ")"), [=](In x) { return x.roll(amount, dim); });
    case 1: return rearrange(str(slot, ".tril(", amount, ")"), [=](In x) { return x.tril(amount); });
    case 2:
      return rearrange(str("constant_pad_nd(", slot, ", [", amount, ", 1])"),
                       [=](In x) { return constant_pad_nd(x, {amount, 1}); });
    default: return rearrange(str(slot, ".flip(", dim, ")"), [=](In x) { return x.flip(dim); });
  }
}

void add_scatter(Draft& draft) {
  const Slot slot = draft.any_of_rank(1, 4);
  const int64_t dim = any_dim(draft, slot);
  Extents shape = draft.sizes(slot);
  const Extent bound = std::exchange(shape[dim], draft.size());
  if (least(bound) == 0 || !draft.fits(shape) || draft.is_narrow()) return;
  const Slot source = draft.with_shape(shape);
  const bool by_element = draft.random().chance(0.5);
  const Slot index = draft.indices(by_element ? shape : Extents{shape[dim]}, bound);
  draft.define(str(slot, by_element ? ".scatter_add(" : ".index_add(", dim, ", ", index, ", ", source, ")"),
               {slot, index, source}, [=](Frame& frame) {
                 return by_element ? frame[slot].scatter_add(dim, frame[index], frame[source])
                                   : frame[slot].index_add(dim, frame[index], frame[source]);
               });
}

void add_lookup(Draft& draft) {
  const Slot slot = draft.any_of_rank(1, 4);
  const int64_t dim = any_dim(draft, slot);
  Extents shape = draft.sizes(slot);
  const Extent bound = std::exchange(shape[dim], draft.size());
  if (least(bound) == 0 || !draft.fits(shape)) return;
  const bool gathers = draft.random().chance(0.5);
  const Slot index = draft.indices(gathers ? shape : Extents{shape[dim]}, bound);
  draft.define(str(slot, gathers ? ".gather(" : ".index_select(", dim, ", ", index, ")"), {slot, index},
               [=](Frame& frame) {
                 return gathers ? frame[slot].gather(dim, frame[index]) : frame[slot].index_select(dim, frame[index]);
               });
}

}  // namespace weft::programs
