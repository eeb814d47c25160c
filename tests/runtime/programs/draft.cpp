#include "tests/runtime/programs/draft.hpp"

#include "weft/core.hpp"

namespace weft::programs {
namespace {

using support::count_of;

Tensor make_input(const Frame& frame, uint64_t seed, const Sizes& shape, ScalarType dtype, double low, double high) {
  support::Random random(seed * kRounds + frame.round);
  support::Random noise(~seed * static_cast<uint64_t>(frame.jitter));
  const double jitter = frame.jitter * support::epsilon(dtype);
  support::Values values{.dtype = dtype, .sizes = shape, .elements = std::vector<double>(count_of(shape))};
  for (double& element : values.elements) element = random.uniform(low, high) * (1 + noise.uniform(-jitter, jitter));
  return to_tensor(values);
}

}  // namespace

Draft::Draft(uint64_t seed) : random_(seed) {
  program_.seed = seed;
  program_.dtype = random_.chance(0.85) ? random_.one_of({kFloat32, kFloat64})
                                        : random_.one_of({kUInt8, kInt16, kInt32, kInt64, kBFloat16});
  parameter_share_ = is_real() ? random_.one_of({0.0, 0.5, 0.9}) : 0;

  const double scale = random_.uniform(0, 1);
  if (scale < 0.25) {  // Edges: empty, and one.
    palette_ = {random_.between(0, 2), 1, random_.between(2, 4), random_.between(3, 9)};
    most_elements_ = 500;
  } else if (scale < 0.7) {  // Whole vectors and their tails.
    palette_ = {random_.between(1, 4), random_.one_of({8, 16, 32}), random_.between(5, 20), random_.between(17, 70)};
    most_elements_ = 8'000;
  } else if (scale < 0.85) {  // Many rows, for several blocks and threads.
    palette_ = {random_.between(2, 9), random_.one_of({48, 64, 128}), random_.between(20, 100),
                random_.between(200, 1500)};
    most_elements_ = 100'000;
  } else if (scale < 0.93) {  // Long reductions.
    palette_ = {random_.between(1, 3), random_.between(2, 9), random_.between(9'000, 70'000)};
    most_elements_ = 250'000;
  } else {  // Weights too large to chain, so that products are tiled.
    palette_ = {random_.between(1, 40), random_.between(230, 330), random_.between(310, 520)};
    most_elements_ = 180'000;
  }
}

std::vector<Slot> Draft::define_many(const std::string& text, const std::vector<Slot>& operands, size_t count,
                                     const ManyResults& compute) {
  std::vector<Slot> results;
  while (results.size() < count) results.push_back({program_.slots++});
  frame_.tensors.resize(program_.slots);
  is_used_.resize(program_.slots);
  may_alias_parameter_.resize(program_.slots);
  perform(str(ArrayRef<Slot>(results), " = ", text), operands, [=](Frame& frame) {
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

std::vector<Slot> Draft::define_pieces(const std::string& text, Slot base, const ManyResults& compute) {
  std::vector<Slot> pieces = define_many(str(base, '.', text), {base}, compute(frame_).size(), compute);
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
  run(frame_);
}

void Draft::observe(Slot slot) {
  evaluate(str("read(", slot, ")"), {slot}, [=](Frame& frame) {
    frame.observations.push_back({str(slot, " in round ", frame.round), support::read(frame[slot])});
  });
}

void Draft::drop(Slot slot) {
  perform(str("del ", slot), {slot}, [=](Frame& frame) { frame[slot].reset(); });
  std::erase(live_, slot);
  std::erase(parameters_, slot);
}

int64_t Draft::size() { return random_.one_of(palette_); }

Sizes Draft::shape() {
  Sizes result;
  for (int64_t rank = random_.one_of({1, 2, 2, 2, 2, 3, 3, 4}); rank > 0; --rank) {
    const int64_t extent = size() * random_.one_of({1, 1, 1, 1, 2, 3});
    if (std::max<int64_t>(count_of(result), 1) * extent <= most_elements_) result.push_back(extent);
  }
  return result;
}

Varying<int64_t> Draft::offset(int64_t most) {
  const auto draw = [&] { return random_.one_of({int64_t{0}, most, random_.between(0, most)}); };
  const int64_t first = draw();
  if (random_.chance(0.5)) return {{first, first, first}};
  return {{first, random_.chance(0.2) ? first : draw(), draw()}};
}

Varying<Scalar> Draft::scalar() {
  const auto draw = [&]() -> Scalar {
    if (!isFloatingType(dtype())) return random_.between(0, 3);
    return random_.one_of({0.0, 1.0, 1.0, -1.0, 2.0, 0.5, -0.75, 1.25, 0.375});
  };
  const Scalar first = draw();
  return {{first, random_.chance(0.5) ? first : draw(), draw()}};
}

Slot Draft::any() {
  if (live_.empty()) return input(shape());
  const int64_t reach = std::min<int64_t>(std::ssize(live_), random_.one_of({1, 1, 3, 6, 1000}));
  return live_[live_.size() - 1 - random_.below(reach)];
}

Slot Draft::any_of_rank(int64_t lowest, int64_t highest) {
  const Slot slot = any();
  Sizes wanted = sizes(slot);
  while (std::ssize(wanted) < lowest) wanted.insert(wanted.begin() + random_.between(0, std::ssize(wanted)), 1);
  while (std::ssize(wanted) > highest) {
    wanted[1] *= wanted[0];
    wanted.erase(wanted.begin());
  }
  return wanted == sizes(slot) ? slot : reshape(slot, wanted);
}

std::optional<Slot> Draft::adapt(Slot slot, const Sizes& shape) {
  const Sizes has = sizes(slot);
  if (has == shape) return slot;
  if (has.size() == 2 && Sizes{has[1], has[0]} == shape) return transpose(slot, 0, 1);
  if (count_of(has) == count_of(shape)) return reshape(slot, shape);
  if (!std::ranges::equal(has, shape, std::greater_equal<>())) return std::nullopt;
  for (int64_t dim = 0; dim < std::ssize(shape); ++dim) {
    if (has[dim] != shape[dim]) slot = narrow(slot, dim, shape[dim]);
  }
  return slot;
}

Slot Draft::with_shape(const Sizes& shape) {
  for (int attempt = random_.one_of({0, 3, 8, 8}); attempt > 0 && !live_.empty(); --attempt) {
    if (const auto adapted = adapt(random_.one_of(live_), shape)) return *adapted;
  }
  return random_.chance(0.1) ? constant(shape) : input(shape);
}

Slot Draft::broadcastable_to(Sizes shape) {
  if (random_.chance(0.4)) {
    for (int64_t& extent : shape) extent = random_.chance(0.4) ? 1 : extent;
    if (random_.chance(0.5)) shape.erase(shape.begin(), shape.begin() + random_.between(0, std::ssize(shape)));
  }
  return with_shape(shape);
}

Slot Draft::input(const Sizes& shape) {
  const uint64_t seed = random_.below(1'000'000);
  const bool is_parameter = random_.chance(parameter_share_);
  const double range = isFloatingType(dtype()) ? 1 : 9;
  const std::string text = str(is_parameter ? "parameter(" : "input(", IntArrayRef(shape), ", seed=", seed, ")");
  const Slot slot = define(text, {}, [=, dtype = dtype()](Frame& frame) {
    return make_input(frame, seed, shape, dtype, -range, range).requires_grad_(is_parameter);
  });
  if (is_parameter) parameters_.push_back(slot);
  may_alias_parameter_[slot.index] = is_parameter;
  return slot;
}

// A tensor that no memory holds.
Slot Draft::constant(const Sizes& shape) {
  const ScalarType type = dtype();
  if (is_real() && random_.chance(0.5)) {
    const uint64_t seed = random_.below(1000);
    return define(str("rand(", IntArrayRef(shape), ", seed=", seed, ")"), {}, [=](Frame& frame) {
      manual_seed(seed + frame.round);
      return rand(shape, type);
    });
  }
  const Varying<Scalar> value = scalar();
  return define(str("full(", IntArrayRef(shape), ", ", value, ")"), {},
                [=](Frame& frame) { return full(shape, frame[value], type); });
}

Slot Draft::indices(const Sizes& shape, int64_t bound) {
  const uint64_t seed = random_.below(1'000'000);
  const Slot slot =
      define(str("indices(", IntArrayRef(shape), ", ", bound, ", seed=", seed, ")"), {},
             [=](Frame& frame) { return make_input(frame, seed, shape, kInt64, 0, static_cast<double>(bound)); });
  live_.pop_back();
  return slot;
}

Slot Draft::reshape(Slot slot, const Sizes& shape) {
  return define_view(str("reshape(", IntArrayRef(shape), ")"), slot,
                     [=](Frame& frame) { return frame[slot].reshape(shape); });
}

Slot Draft::narrow(Slot slot, int64_t dim, int64_t length) {
  const Varying<int64_t> start = offset(sizes(slot)[dim] - length);
  return define_view(str("narrow(", dim, ", ", start, ", ", length, ")"), slot,
                     [=](Frame& frame) { return frame[slot].narrow(dim, frame[start], length); });
}

Slot Draft::transpose(Slot slot, int64_t first, int64_t second) {
  return define_view(str("transpose(", first, ", ", second, ")"), slot,
                     [=](Frame& frame) { return frame[slot].transpose(first, second); });
}

}  // namespace weft::programs
