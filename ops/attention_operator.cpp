#include "ops/attention_operator.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/kernels/registry.hpp"
#include "ops/loop.hpp"
#include "ops/random.hpp"
#include "ops/rearrange.hpp"
#include "ops/reductions.hpp"
#include "runtime/settings/settings.hpp"

namespace weft::ops {
namespace {

using ad::constant;
using enum AttentionForm::Operand;
using enum AttentionForm::DropoutOperand;
using runtime::RandomStream;

constexpr int kDrawnBits = 24;
// Bands end at multiples of this, so that their keys fill whole vectors.
constexpr int64_t kBandGrain = 16;

const Size& length_of(ShapeRef sequence) { return sequence[sequence.size() - 2]; }

Shape with_matrix(ShapeRef batch, const Size& rows, const Size& columns) {
  Shape shape = trace::to_shape(batch);
  shape.push_back(rows);
  shape.push_back(columns);
  return shape;
}

// The leading dims that the three sequences broadcast to.
Shape joint_batch(ShapeRef query, ShapeRef key, ShapeRef value) {
  Shape batch = trace::to_shape(query.slice(0, query.size() - 2));
  for (size_t dim = 0; dim < batch.size(); ++dim) {
    if (batch[dim] == 1) batch[dim] = key[dim] == 1 ? value[dim] : key[dim];
  }
  return batch;
}

struct Rows {
  Size start;
  Size length;
};

Variable part_along(const Variable& source, int dim, const Rows& rows) {
  if (rows.start == 0 && source.shape()[dim] == rows.length) return source;
  return piece(source, {.dim = dim, .start = rows.start, .length = rows.length});
}

Variable rows_of(const Variable& matrices, const Rows& rows) { return part_along(matrices, matrices.rank() - 2, rows); }
Variable row_sums(const Variable& values) {
  return reduce(ScalarOp::add, values, trace::only_dim(values.rank() - 1), true);
}
Variable minus_infinity(ScalarType dtype) { return constant(dtype, -std::numeric_limits<double>::infinity()); }
Variable times(const Variable& values, const Variable& factor) { return factor ? values * factor : values; }

// Moves the rows to dim 0, because run_loop() concatenates blocks along dim 0.
Variable rows_first(const Variable& matrices) {
  return permute(matrices, runtime::order_moving(matrices.rank(), matrices.rank() - 2, 0));
}
Variable rows_back(const Variable& stacked) {
  return permute(stacked, runtime::order_moving(stacked.rank(), 0, stacked.rank() - 2));
}

// A softmax along the last dim is weights * factor, where the weights are exp(scores - shift). For a row of -inf, it is
// zeros.
struct Softmax {
  explicit Softmax(const Variable& scores) {
    const Variable most = reduce(ScalarOp::max, scores.detached(), trace::only_dim(scores.rank() - 1), true);
    const Variable is_fully_masked = most == minus_infinity(scores.dtype());
    shift = zero_where(is_fully_masked, most);
    weights = pointwise(ScalarOp::exp, scores - shift);
    factor = 1 / select(is_fully_masked, constant(scores.dtype(), 1), row_sums(weights));
  }

  Variable shift;
  Variable weights;
  Variable factor;
};

// One tile of the score matrix: a range of queries against a range of keys. Its matrices have a row for each query, or
// are transposed if `keys_are_rows`.
class Tile {
 public:
  Tile(const AttentionForm& form, const Variables& operands, Rows queries, Rows keys, bool keys_are_rows)
      : form_(form),
        operands_(operands),
        queries_(std::move(queries)),
        keys_(std::move(keys)),
        keys_are_rows_(keys_are_rows) {}

  const Rows& queries() const { return queries_; }
  const Rows& keys() const { return keys_; }

  // by_query · by_keyᵀ over the tile, such as Q·Kᵀ or dO·Vᵀ. `by_query` has a row for each query, and `by_key` for each
  // key.
  Variable dot_products(const Variable& by_query, const Variable& by_key) const {
    const Variable a = rows_of(by_query, queries_);
    const Variable b = rows_of(by_key, keys_);
    return keys_are_rows_ ? matmul(b, transpose_matrices(a)) : matmul(a, transpose_matrices(b));
  }

  // Slices a column of per-query statistics, so that it broadcasts against the tile.
  Variable of_queries(const Variable& column) const {
    const Variable part = rows_of(column, queries_);
    return keys_are_rows_ ? transpose_matrices(part) : part;
  }

  Variable masked(Variable scores) const {
    const Variable excluded = minus_infinity(scores.dtype());
    if (form_.has_mask) {
      const Variable mask = mask_part();
      scores = mask.dtype() == kBool ? select(mask, scores, excluded) : scores + mask;
    }
    return form_.is_causal ? select(key_numbers() <= query_numbers(), scores, excluded) : scores;
  }

  // What dropout multiplies each probability by, or null.
  Variable kept() const {
    if (!form_.has_dropout) return {};
    const Variable* const dropout = &operands_[form_.first_dropout_operand()];
    const Shape heads =
        with_matrix(joint_batch(operands_[kQuery].shape(), operands_[kKey].shape(), operands_[kValue].shape()), 1, 1);
    const Size& all_keys = length_of(operands_[kKey].shape());
    Variable rows =
        (Variable(trace::iota(kInt32, heads)) * number(length_of(operands_[kQuery].shape()))) + query_numbers();
    Variable blocks;
    if (form_.has_many_draws) {
      // Each block of the random stream covers whole rows of the scores, so that positions within it fit in an int32.
      const Variable block_rows = number(floor_div(RandomStream::kBlockLength, max(all_keys, 2)));
      blocks = rows / block_rows;
      rows = rows - (blocks * block_rows);
    }
    const Variable drawn = RandomStream(dropout[kKey0], dropout[kKey1])
                               .bits_at((rows * number(all_keys)) + key_numbers(), kDrawnBits, blocks);
    return zero_where(drawn < dropout[kThreshold], dropout[kKeptFactor]);
  }

 private:
  static Variable number(const Size& value) { return runtime::size_argument(value, kInt32); }

  static Variable numbers(const Rows& rows, bool are_rows) {
    return Variable(trace::iota(kInt32, are_rows ? Shape{rows.length, 1} : Shape{rows.length})) + number(rows.start);
  }
  Variable query_numbers() const { return numbers(queries_, !keys_are_rows_); }
  Variable key_numbers() const { return numbers(keys_, keys_are_rows_); }

  Variable mask_part() const {
    Variable mask = operands_[kMask];
    const int last = mask.rank() - 1;
    if (mask.shape()[last - 1] != 1) mask = part_along(mask, last - 1, queries_);
    if (mask.shape()[last] != 1) mask = part_along(mask, last, keys_);
    return keys_are_rows_ ? transpose_matrices(mask) : mask;
  }

  const AttentionForm& form_;
  const Variables& operands_;
  Rows queries_;
  Rows keys_;
  bool keys_are_rows_;
};

// Checks the operands' shapes, and returns the result's.
Shape attention_shape_rule(const AttentionForm& form, const ShapeRule& rule) {
  const ShapeRef query = rule.shape(kQuery);
  const ShapeRef key = rule.shape(kKey);
  const ShapeRef value = rule.shape(kValue);
  const Shape batch = joint_batch(query, key, value);
  for (const ShapeRef each : {query, key, value}) rule.broadcast(each.slice(0, batch.size()), batch);
  rule.equal(query.back(), key.back());
  rule.equal(length_of(key), length_of(value));
  if (form.has_mask) rule.broadcast(rule.shape(kMask), with_matrix(batch, length_of(query), length_of(key)));
  return with_matrix(batch, length_of(query), value.back());
}

// A fused op is decomposed only for reference mode or a higher derivative. Its lengths may be symbolic, which a GPU's
// loops cannot be, so it is then one block.
LoopResults run_blocks(const AttentionForm& form, const Call& call, const Loop& loop,
                       const std::function<LoopResults(const Iteration&)>& body) {
  if (!form.is_fused) return run_loop(call, loop, body);
  return body({.start = 0, .length = loop.rows, .carried = loop.carried, .blocks = {}, .invariants = loop.invariants});
}

// The results of some queries, which see only the first `keys` keys.
Variable attend_within(const AttentionForm& form, const Call& call, const Rows& queries, const Size& keys) {
  const Tile tile(form, call.operands, queries, {0, keys}, false);
  const Variable scores = tile.masked(tile.dot_products(call[kQuery], call[kKey]) * call[kScale]);
  const Softmax softmax(scores.detached());
  const Variable probabilities = runtime::as_softmax_of(softmax.weights * softmax.factor, scores, scores.rank() - 1);
  return matmul(times(probabilities, tile.kept()), rows_of(call[kValue], tile.keys()));
}

// The scores are stored. A band of queries leaves out the keys that none of them sees.
Variables attend_at_once(const AttentionForm& form, const Call& call) {
  const Size& queries = length_of(call[kQuery].shape());
  const Size& keys = length_of(call[kKey].shape());
  if (form.bands == 1) return {attend_within(form, call, {0, queries}, keys)};
  const Size rows = floor_div(queries, form.bands * kBandGrain) * kBandGrain;
  Variables bands;
  for (int64_t band = 0; band < form.bands; ++band) {
    const Size end = band + 1 == form.bands ? queries : rows * (band + 1);
    bands.push_back(attend_within(form, call, {rows * band, end - (rows * band)}, min(end, keys)));
  }
  return {cat(bands, bands.front().rank() - 2)};
}

Variables attend_by_blocks(const AttentionForm& form, const Call& call) {
  const Size& keys = length_of(call[kKey].shape());
  Loop loop{
      .rows = length_of(call[kQuery].shape()), .step = form.block_rows, .invariants = call.operands, .is_serial = true};
  loop.invariants[kQuery] = call[kQuery] * call[kScale];
  Variables results =
      run_blocks(form, call, loop, [&](const Iteration& at) -> LoopResults {
        const Variables& given = at.invariants;
        // A causal block leaves out the keys that none of its queries sees.
        const Tile tile(form, given, {at.start, at.length},
                        {0, form.is_causal ? min(at.start + at.length, keys) : keys}, false);
        const Softmax softmax(tile.masked(tile.dot_products(given[kQuery], given[kKey])));
        const Variable result =
            matmul(times(softmax.weights, tile.kept()), rows_of(given[kValue], tile.keys())) * softmax.factor;
        const Shape column = trace::with_extent(result.shape(), result.rank() - 1, 1);
        return {.carried = {},
                .stacked = {rows_first(result), rows_first(ad::expand(softmax.shift, column)),
                            rows_first(ad::expand(softmax.factor, column))}};
      }).stacked;
  for (Variable& result : results) result = rows_back(result);
  return results;
}

}  // namespace

Attributes AttentionForm::attributes() const {
  return {{"is_causal", is_causal},
          {"has_mask", has_mask},
          {"dropout", has_dropout, has_many_draws},
          {"block_rows", block_rows},
          {"bands", bands},
          {"unrolled", unrolled_queries, unrolled_keys},
          {"fused", is_fused, fused_width, static_cast<int>(fused_dtype)}};
}

ValueTypes AttentionBackward::shape_rule(const ShapeRule& rule) const {
  rule.same(rule.shape(form().forward_operands() + kGradient), attention_shape_rule(form(), rule));
  return {rule.type(kQuery), rule.type(kKey), rule.type(kValue)};
}

// The probabilities are recomputed from each query's saved shift and factor, one block of keys at a time. A block
// yields its own rows of dK and dV, and adds to dQ.
Variables AttentionBackward::decompose(const Call& call) const {
  const size_t saved = form().forward_operands();
  const Size& queries = length_of(call[kQuery].shape());
  const Shape& result = call[saved + kResult].shape();
  Loop loop{
      .rows = length_of(call[kKey].shape()), .step = form().block_rows, .invariants = call.operands, .is_serial = true};
  loop.carried = {ad::zeros(call[kQuery].dtype(),
                            trace::with_extent(result, call[kQuery].rank() - 1, call[kQuery].shape().back()))};
  loop.invariants[kQuery] = call[kQuery] * call[kScale];
  // Softmax's VJP needs the row sums of dP * P. Those equal the row sums of dO * O, which are far cheaper.
  loop.invariants[saved + kResult] = row_sums(call[saved + kGradient] * call[saved + kResult]);

  const auto [sums, blocks] = run_blocks(form(), call, loop, [&](const Iteration& at) -> LoopResults {
    const Variables& given = at.invariants;
    const Variable& gradient = given[saved + kGradient];
    // A causal block leaves out the queries that see none of its keys.
    const Size first = form().is_causal ? min(at.start, queries) : 0;
    const Tile tile(form(), given, {first, queries - first}, {at.start, at.length}, true);
    const Variable scores = tile.masked(tile.dot_products(given[kQuery], given[kKey]));
    const Variable probabilities = pointwise(ScalarOp::exp, scores - tile.of_queries(given[saved + kShift])) *
                                   tile.of_queries(given[saved + kFactor]);
    const Variable kept = tile.kept();
    const Variable d_probabilities = times(tile.dot_products(gradient, given[kValue]), kept);
    const Variable d_scores = probabilities * (d_probabilities - tile.of_queries(given[saved + kResult]));

    const Variable& so_far = at.carried.front();
    Variable d_queries =
        rows_of(so_far, tile.queries()) + matmul(transpose_matrices(d_scores), rows_of(given[kKey], tile.keys()));
    if (first != 0) d_queries = cat(std::array{rows_of(so_far, {0, first}), d_queries}, so_far.rank() - 2);
    return {.carried = {d_queries},
            .stacked = {rows_first(matmul(d_scores, rows_of(given[kQuery], tile.queries()))),
                        rows_first(matmul(times(probabilities, kept), rows_of(gradient, tile.queries())))}};
  });
  return {sum_to(sums.front() * call[kScale], call[kQuery].shape()), sum_to(rows_back(blocks[0]), call[kKey].shape()),
          sum_to(rows_back(blocks[1]), call[kValue].shape())};
}

ValueTypes Attention::shape_rule(const ShapeRule& rule) const {
  const trace::ValueType result{.dtype = rule.type(kQuery).dtype, .shape = attention_shape_rule(form(), rule)};
  if (form().stores_scores()) return {result};
  const trace::ValueType column{.dtype = result.dtype,
                                .shape = trace::with_extent(result.shape, trace::rank(result.shape) - 1, 1)};
  return {result, column, column};
}

Variables Attention::decompose(const Call& call) const {
  return (form().stores_scores() ? attend_at_once : attend_by_blocks)(form(), call);
}

ad::Gradients Attention::vjp(const ad::VjpContext& context) const {
  if (form().stores_scores() || context.create_graph) return Operator::vjp(context);
  Variables operands = context.saved;
  operands.push_back(context.gradient_of(0));
  return call<AttentionBackward>(operands, form());
}

Variable attend(const AttentionArguments& arguments) {
  const auto& [query, key, value, mask, scale, is_causal, dropout, dtype] = arguments;
  const int64_t queries = length_of(query.shape()).constant();
  const int64_t keys = length_of(key.shape()).constant();
  AttentionForm form{.is_causal = is_causal, .has_mask = static_cast<bool>(mask), .has_dropout = dropout > 0};

  // Blocking changes what the op saves for backward, so it is chosen while recording. It is pointless if the mask
  // requires grad, because that gradient is as large as the scores.
  const jit::Target target(runtime::current_options(query.value.node().device));
  const jit::Target::Attention& tuning = target.attention;
  if (suits_flash_attention(arguments, target)) {
    form.is_fused = true;
    form.fused_width = query.shape().back().constant();
    form.fused_dtype = dtype;
  } else if (queries > tuning.block_rows && keys > tuning.most_stored_scores / queries && !mask.grad_node) {
    form.block_rows = tuning.block_rows;
    form.unrolled_queries = loop_attribute(query, queries);
    form.unrolled_keys = loop_attribute(query, keys);
  } else if (is_causal && query.value.node().device < 0) {
    form.bands = std::clamp<int64_t>(queries / tuning.fewest_band_rows, 1, tuning.most_bands);
  }

  Variables operands{query, key, value, runtime::argument(scale, query.dtype())};
  if (mask) operands.push_back(mask);
  if (form.has_dropout) {
    const int64_t rows_in_block = RandomStream::kBlockLength / std::max<int64_t>(keys, 2);
    const Size rows = trace::numel(joint_batch(query.shape(), key.shape(), value.shape())) * queries;
    form.has_many_draws = upper_bound(rows) > rows_in_block && rows_in_block <= INT32_MAX;
    const RandomStream stream;
    operands.insert(operands.end(), stream.keys().begin(), stream.keys().end());
    operands.push_back(runtime::argument(std::llround(std::ldexp(dropout, kDrawnBits)), kInt32));
    operands.push_back(runtime::argument(dropout == 1 ? 0 : 1 / (1 - dropout), query.dtype()));
  }
  return call<Attention>(operands, form).front();
}

}  // namespace weft::ops
