#include "tests/runtime/programs/draft.hpp"

#include "tests/runtime/programs/vocabulary.hpp"
#include "weft/core.hpp"

namespace weft::programs {
namespace {

bool has_view(const Tensor& tensor, IntArrayRef shape) {
  try {
    return tensor.view(shape).defined();
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

Draft::Draft(uint64_t seed, bool sizes_change, bool is_portable)
    : random_(seed), is_portable_(is_portable), frames_(sizes_change ? kMostRounds : 1) {
  for (size_t round = 0; round < frames_.size(); ++round) frames_[round].round = static_cast<int>(round);
  program_.rounds = sizes_change ? kMostRounds : kRounds;
  program_.seed = seed;
  program_.dtype = random_.chance(0.85) ? random_.one_of({kFloat32, kFloat64})
                                        : random_.one_of({kUInt8, kInt8, kInt16, kInt32, kInt64, kFloat16, kBFloat16});
  parameter_share_ = is_real() ? random_.one_of({0.0, 0.5, 0.9}) : 0;
  choose_palette();
  if (!sizes_change) return;
  const double changing_share = random_.one_of({0.0, 0.4, 0.7, 1.0});
  for (size_t i = 0; i < palette_.size(); ++i) {
    if (random_.chance(changing_share)) palette_[i] = changing(most(palette_[i]), palette_[random_.below(i + 1)]);
  }
}

// The rounds that a plan for any size is learnt from are often unlike those that it must then serve.
Extent Draft::changing(int64_t usual, const Extent& other) {
  const auto near_usual = [&] { return random_.between(std::max<int64_t>(2, usual / 2), usual + 3); };
  const auto with_edges = [&](double share) { return random_.chance(share) ? random_.between(0, 1) : near_usual(); };
  const int64_t beginning = random_.below(8);
  return Extent::drawn([&](int round) {
    if (round >= kRoundsToLearnFrom) return with_edges(0.25);
    switch (beginning) {
      case 0: return usual;
      case 1: return other.by_round[round];
      case 2: return random_.between(2, 6);
      case 3: return with_edges(0.3);
      default: return near_usual();
    }
  });
}

void Draft::choose_palette() {
  const double scale = random_.uniform(0, 1);
  if (scale < 0.25) {  // Edges: empty, and one.
    palette_ = {random_.between(0, 2), 1, random_.between(2, 4), random_.between(3, 9)};
    most_elements_ = 500;
  } else if (scale < 0.7) {  // Whole vectors and their tails.
    palette_ = {random_.between(1, 4), random_.one_of<int64_t>({8, 16, 32}), random_.between(5, 20),
                random_.between(17, 70)};
    most_elements_ = 8'000;
  } else if (scale < 0.85) {  // Many rows, for several blocks and threads.
    palette_ = {random_.between(2, 9), random_.one_of<int64_t>({48, 64, 128}), random_.between(20, 100),
                random_.between(200, 1500)};
    most_elements_ = 100'000;
  } else if (scale < 0.93) {  // Long reductions.
    palette_ = {random_.between(1, 3), random_.between(2, 9), random_.between(9'000, 70'000)};
    most_elements_ = 250'000;
  } else {  // Weights too large to chain, so that matmuls are tiled.
    palette_ = {random_.between(1, 40), random_.between(230, 330), random_.between(310, 520)};
    most_elements_ = 180'000;
  }
}

Extents Draft::sizes(Slot slot) {
  Extents shape;
  for (int64_t dim = 0; dim < tensor(slot).dim(); ++dim)
    shape.push_back(Extent::drawn([&](int round) { return frames_[round % frames_.size()][slot].size(dim); }));
  return shape;
}

bool Draft::holds_in_some_round(Slot slot, const std::function<bool(const Tensor&)>& holds) {
  return std::ranges::any_of(frames_, [&](Frame& frame) { return holds(frame[slot]); });
}

std::vector<Slot> Draft::define_many(const std::string& text, const std::vector<Slot>& operands, size_t count,
                                     const ManyResults& compute) {
  std::vector<Slot> results;
  while (results.size() < count) results.push_back({program_.slots++});
  for (Frame& frame : frames_) frame.tensors.resize(program_.slots);
  is_used_.resize(program_.slots);
  may_alias_parameter_.resize(program_.slots);
  std::string call = "unpack(" + text;
  for (const Slot result : results) call += str(", ", result);
  perform(call + ')', operands, [=](Frame& frame) {
    std::vector<Tensor> tensors = compute(frame);
    for (size_t i = 0; i < count; ++i) frame[results[i]] = std::move(tensors.at(i));
  });
  std::ranges::copy_if(results, std::back_inserter(live_), [&](Slot slot) { return tensor(slot).defined(); });
  return results;
}

Slot Draft::define(const std::string& text, const std::vector<Slot>& operands, const OneResult& compute) {
  const Slot result = define_many(text, operands, 1, [=](Frame& frame) { return std::vector{compute(frame)}; })[0];
  program_.steps.back().text = str(result, " = ", text);
  return result;
}

Slot Draft::define_view(const std::string& text, Slot base, const OneResult& compute) {
  const Slot view = define(str(base, '.', text), {base}, compute);
  may_alias_parameter_[view.index] = may_alias_parameter(base);
  return view;
}

std::vector<Slot> Draft::define_pieces(const std::string& text, const std::vector<Slot>& operands,
                                       const ManyResults& compute) {
  const Slot base = operands[0];
  std::vector<Slot> pieces = define_many(str(base, '.', text), operands, compute(frames_[0]).size(), compute);
  for (const Slot piece : pieces) may_alias_parameter_[piece.index] = may_alias_parameter(base);
  return pieces;
}

void Draft::evaluate(const std::string& text, const std::vector<Slot>& operands,
                     const std::function<void(Frame&)>& run) {
  program_.steps.push_back({.text = text, .operands = operands, .run = run});
}

void Draft::perform(const std::string& text, const std::vector<Slot>& operands,
                    const std::function<void(Frame&)>& run) {
  evaluate(text, operands, run);
  for (const Slot operand : operands) is_used_[operand.index] = true;
  for (Frame& frame : frames_) run(frame);
}

void Draft::observe(Slot slot) {
  evaluate(str("observe(", slot, ")"), {slot}, [=](Frame& frame) {
    frame.observations.push_back({str(slot, " in round ", frame.round), support::read(frame[slot])});
  });
}

void Draft::drop(Slot slot) {
  perform(str(slot, ".reset()"), {slot}, [=](Frame& frame) { frame[slot].reset(); });
  std::erase(live_, slot);
  std::erase(parameters_, slot);
}

Slot Draft::hidden(Slot slot) {
  std::erase(live_, slot);
  return slot;
}

Extent Draft::size() { return random_.one_of(palette_); }

Extents Draft::shape() {
  Extents result;
  for (int64_t rank = random_.one_of({1, 2, 2, 2, 2, 3, 3, 4}); rank > 0; --rank) {
    const Extent extent = size() * random_.one_of({1, 1, 1, 1, 2, 3});
    if (fits({max(count_of(result), 1), extent})) result.push_back(extent);
  }
  return result;
}

Extent Draft::length(const Extent& limit) {
  if (!sizes_change() || random_.chance(0.4)) return random_.between(0, least(limit));
  const bool begins_inside = random_.chance(0.7);
  return Extent::drawn([&](int round) {
    const int64_t whole = limit.by_round[round];
    if (begins_inside && round < kRoundsToLearnFrom && whole > 3) return random_.between(2, whole - 1);
    return random_.chance(0.4) ? random_.one_of({int64_t{0}, std::min<int64_t>(whole, 1), whole})
                               : random_.between(0, whole);
  });
}

Extent Draft::offset(const Extent& limit) {
  const auto draw = [&](int64_t last) { return random_.one_of({int64_t{0}, last, random_.between(0, last)}); };
  if (random_.chance(0.5)) return random_.chance(0.2) ? limit : draw(least(limit));
  Extent offset = Extent::drawn([&](int round) { return draw(limit.by_round[round]); });
  if (random_.chance(0.2)) offset.by_round[1] = std::min(offset.by_round[0], limit.by_round[1]);
  return offset;
}

Varying<Scalar> Draft::scalar() {
  const auto draw = [&]() -> Scalar {
    if (!isFloatingType(dtype())) return random_.between(0, 3);
    return random_.one_of({0.0, 1.0, 1.0, -1.0, 2.0, 0.5, -0.75, 1.25, 0.375});
  };
  Varying<Scalar> scalar = Varying<Scalar>::drawn([&](int) { return draw(); });
  if (random_.chance(0.5)) scalar.by_round[1] = scalar.by_round[0];
  return scalar;
}

Slot Draft::any() {
  if (live_.empty()) return input(shape());
  const int64_t reach = std::min<int64_t>(std::ssize(live_), random_.one_of({1, 1, 3, 6, 1000}));
  return live_[live_.size() - 1 - random_.below(reach)];
}

Slot Draft::any_of_rank(int64_t lowest, int64_t highest) {
  const Slot slot = any();
  Extents wanted = sizes(slot);
  while (std::ssize(wanted) < lowest) wanted.insert(wanted.begin() + random_.between(0, std::ssize(wanted)), 1);
  while (std::ssize(wanted) > highest) {
    wanted[1] = wanted[1] * wanted[0];
    wanted.erase(wanted.begin());
  }
  return wanted == sizes(slot) ? slot : reshape(slot, wanted);
}

std::optional<Slot> Draft::adapt(Slot slot, const Extents& shape) {
  const Extents has = sizes(slot);
  if (has == shape) return slot;
  if (has.size() == 2 && Extents{has[1], has[0]} == shape) return transpose(slot, 0, 1);
  if (count_of(has) == count_of(shape)) return reshape(slot, shape);
  if (!std::ranges::equal(has, shape, [](const Extent& a, const Extent& b) { return least(a - b) >= 0; }))
    return std::nullopt;
  for (int64_t dim = 0; dim < std::ssize(shape); ++dim) {
    if (has[dim] != shape[dim]) slot = narrow(slot, dim, shape[dim]);
  }
  return slot;
}

std::optional<std::pair<Slot, Extents>> Draft::find_selection(const Extents& shape) {
  if (shape.empty() || selections_.empty() || random_.chance(0.15)) return std::nullopt;
  const auto found = std::ranges::find(selections_, shape[0], &Selection::rows);
  if (found == selections_.end()) return std::nullopt;
  Extents source = sizes(found->mask);
  source.insert(source.end(), shape.begin() + 1, shape.end());
  // Each step back is to a larger shape, so a chain of them ends.
  const bool is_larger = source.size() > shape.size() || source[0] != shape[0];
  if (!is_larger || source.size() > 4 || !fits(source)) return std::nullopt;
  return std::pair(found->mask, source);
}

Slot Draft::with_shape(const Extents& shape) {
  if (const auto selection = find_selection(shape)) return select_rows(with_shape(selection->second), selection->first);
  for (int attempt = random_.one_of({0, 3, 8, 8}); attempt > 0 && !live_.empty(); --attempt) {
    if (const auto adapted = adapt(random_.one_of(live_), shape)) return *adapted;
  }
  return random_.chance(0.1) ? constant(shape) : input(shape);
}

Slot Draft::broadcastable_to(Extents shape) {
  // Other sizes than a tensor's own can seldom be proved to match it, so they would have it evaluated.
  for (Extent& extent : shape) extent = !is_fixed(extent) && random_.chance(0.3) ? 1 : extent;
  if (random_.chance(0.4)) {
    for (Extent& extent : shape) extent = random_.chance(0.4) ? 1 : extent;
    if (random_.chance(0.5)) shape.erase(shape.begin(), shape.begin() + random_.between(0, std::ssize(shape)));
  }
  return with_shape(shape);
}

Slot Draft::input(const Extents& shape) {
  const uint64_t seed = random_.below(1'000'000);
  const bool is_parameter = random_.chance(parameter_share_);
  const std::string text = str(is_parameter ? "parameter(" : "input(", ArrayRef<Extent>(shape), ", ", seed, ")");
  const Slot slot = define(text, {}, [=, dtype = dtype()](Frame& frame) {
    return make_input(frame, seed, frame[shape], dtype).requires_grad_(is_parameter);
  });
  if (is_parameter) note_parameter(slot);
  return slot;
}

void Draft::note_parameter(Slot slot) {
  parameters_.push_back(slot);
  may_alias_parameter_[slot.index] = true;
}

// A tensor that no memory holds.
Slot Draft::constant(const Extents& shape) {
  const ScalarType type = dtype();
  if (is_real() && !is_portable_ && random_.chance(0.5)) {
    const uint64_t seed = random_.below(1000);
    return define(str("seeded_rand(", ArrayRef<Extent>(shape), ", ", seed, ")"), {}, [=](Frame& frame) {
      manual_seed(seed + frame.round);
      return disturbed(frame, rand(frame[shape], type));
    });
  }
  const Varying<Scalar> value = scalar();
  return define(str("full(", ArrayRef<Extent>(shape), ", ", value, ", program_dtype())"), {},
                [=](Frame& frame) { return full(frame[shape], frame[value], type); });
}

Slot Draft::indices(const Extents& shape, const Extent& bound) {
  const uint64_t seed = random_.below(1'000'000);
  return hidden(define(str("indices(", ArrayRef<Extent>(shape), ", ", bound, ", ", seed, ")"), {},
                       [=](Frame& frame) { return make_indices(frame, seed, frame[shape], frame[bound]); }));
}

// Either in memory, or still to be computed.
Slot Draft::numbers(const Extents& list) {
  const bool is_pending = random_.chance(0.7);
  return hidden(define(str("numbers(", ArrayRef<Extent>(list), is_pending ? ") + 0" : ")"), {}, [=](Frame& frame) {
    const Tensor numbers = weft::tensor(frame[list]);
    return is_pending ? numbers + 0 : numbers;
  }));
}

// In some rounds it selects nothing, and in some everything.
Slot Draft::mask(const Extents& shape) {
  for (const Selection& selection : selections_) {
    if (random_.chance(0.5) && sizes(selection.mask) == shape) return selection.mask;
  }
  if (const auto selection = find_selection(shape))
    return hidden(select_rows(mask(selection->second), selection->first));
  constexpr int64_t kLevels = 16;
  const Slot levels = indices(shape, kLevels);
  const Extent threshold = length(kLevels);
  return hidden(
      define(str(levels, " < ", threshold), {levels}, [=](Frame& frame) { return frame[levels] < frame[threshold]; }));
}

Slot Draft::select_rows(Slot slot, Slot mask) {
  const Slot rows = define(str(slot, ".index([", mask, "])"), {slot, mask},
                           [=](Frame& frame) { return frame[slot].index({frame[mask]}); });
  if (std::ranges::count(selections_, mask, &Selection::mask) == 0)
    selections_.push_back({.mask = mask, .rows = sizes(rows)[0]});
  return rows;
}

// A size that is left to be inferred need not be known.
Slot Draft::reshape(Slot slot, const Extents& shape) {
  Extents asked = shape;
  if (const auto changing = std::ranges::find_if_not(asked, is_fixed); changing != asked.end()) {
    *changing = 1;
    *changing = least(count_of(asked)) > 0 && random_.chance(0.8) ? -1 : shape[changing - asked.begin()];
  }
  const std::string arguments = str('(', ArrayRef<Extent>(asked), ')');
  const auto is_viewed = [&](Frame& frame) { return frame[slot].numel() > 0 && has_view(frame[slot], frame[asked]); };
  if (std::ranges::all_of(frames_, is_viewed) && random_.chance(0.5))
    return define_view("view" + arguments, slot, [=](Frame& frame) { return frame[slot].view(frame[asked]); });
  return define_view("reshape" + arguments, slot, [=](Frame& frame) { return frame[slot].reshape(frame[asked]); });
}

Slot Draft::narrow(Slot slot, int64_t dim, const Extent& length) {
  const Extent start = offset(sizes(slot)[dim] - length);
  if (sizes_change() && random_.chance(0.3)) {
    const Slot held = numbers({start});
    const Slot view = define(str(slot, ".narrow(", dim, ", ", held, ".select(0, 0), ", length, ")"), {slot, held},
                             [=](Frame& frame) { return frame[slot].narrow(dim, frame[held][0], frame[length]); });
    may_alias_parameter_[view.index] = may_alias_parameter(slot);
    return view;
  }
  return define_view(str("narrow(", dim, ", ", start, ", ", length, ")"), slot,
                     [=](Frame& frame) { return frame[slot].narrow(dim, frame[start], frame[length]); });
}

Slot Draft::transpose(Slot slot, int64_t first, int64_t second) {
  return define_view(str("transpose(", first, ", ", second, ")"), slot,
                     [=](Frame& frame) { return frame[slot].transpose(first, second); });
}

}  // namespace weft::programs
