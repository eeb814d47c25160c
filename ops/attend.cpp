#include "ops/attend.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "autograd/vjp.hpp"
#include "ops/reductions.hpp"

namespace weft::runtime {
namespace {

using ad::constant;

// Up to this many scores for each head, storing them costs less than computing them again.
constexpr int64_t kMostStoredScores = int64_t{256} * 256;
constexpr int64_t kBlockRows = 128;
constexpr int kDrawnBits = 24;

constexpr ad::Vjp kAttentionRule = ad::formula_rule("ScaledDotProductAttentionBackward0", /*saves_result=*/true);

struct Span {
  int64_t start = 0;
  int64_t length = 0;
};

Variable part_of(const Variable& source, int dim, const Span& span) {
  const Size& extent = source.shape()[dim];
  if (extent == span.length) return source;
  return piece(source, {.dim = dim, .start = span.start, .length = span.length});
}

Variable rows_of(const Variable& matrices, const Span& span) { return part_of(matrices, matrices.rank() - 2, span); }

Variable row_sums(const Variable& values) {
  return reduce(ScalarOp::add, values, trace::only_dim(values.rank() - 1), true);
}

Variable minus_infinity(ScalarType dtype) { return constant(dtype, -std::numeric_limits<double>::infinity()); }

// A softmax along the last dim is weights * factor, where the weights are exp(scores - shift). For a row of -inf, it is
// zeros.
struct Softmax {
  explicit Softmax(const Variable& scores) {
    const Variable most = reduce(ScalarOp::max, scores.detached(), trace::only_dim(scores.rank() - 1), true);
    const Variable is_blind = most == minus_infinity(scores.dtype());
    shift = zero_where(is_blind, most);
    weights = pointwise(ScalarOp::exp, scores - shift);
    factor = 1 / select(is_blind, constant(scores.dtype(), 1), row_sums(weights));
  }

  Variable shift;
  Variable weights;
  Variable factor;
};

// The pairs of some queries and some keys. Its matrices have a row for each query, or else for each key.
//
// Its numbers are all new arguments of the plan. So the planner cannot tell that two tiles over the same pairs compute
// the same, and does not keep the forward pass's scores and masks for the backward pass.
class Tile {
 public:
  Tile(const Attention& form, int64_t all_queries, int64_t all_keys, Span queries, Span keys, bool keys_are_rows)
      : form_(form),
        all_queries_(all_queries),
        all_keys_(all_keys),
        queries_(queries),
        keys_(keys),
        keys_are_rows_(keys_are_rows) {}

  const Span& queries() const { return queries_; }
  const Span& keys() const { return keys_; }

  // The dot products of the tile's rows of two sequences: one that goes with the queries, and one with the keys.
  Variable products(const Variable& by_query, const Variable& by_key) const {
    const Variable a = rows_of(by_query, queries_);
    const Variable b = rows_of(by_key, keys_);
    return keys_are_rows_ ? matmul(b, transpose_matrices(a)) : matmul(a, transpose_matrices(b));
  }

  // The tile's part of a column that has a number for each query.
  Variable of_queries(const Variable& column) const {
    const Variable part = rows_of(column, queries_);
    return keys_are_rows_ ? transpose_matrices(part) : part;
  }

  Variable masked(Variable scores) const {
    const Variable excluded = minus_infinity(scores.dtype());
    if (form_.mask) {
      const Variable mask = mask_part();
      scores = mask.dtype() == kBool ? select(mask, scores, excluded) : scores + mask;
    }
    return form_.is_causal ? select(key_numbers() <= query_numbers(), scores, excluded) : scores;
  }

  // What dropout multiplies each probability by, or nothing.
  Variable kept(ScalarType dtype) const {
    if (!form_.draws) return {};
    Shape heads = form_.batch;
    heads.insert(heads.end(), 2, 1);
    const Variable rows = (Variable(trace::iota(kInt32, heads)) * number(all_queries_)) + query_numbers();
    // A block of the stream holds whole rows.
    const int64_t block_rows = RandomStream::kBlockLength / std::max<int64_t>(all_keys_, 2);
    const bool is_one_block =
        upper_bound(trace::numel(form_.batch) * all_queries_) <= block_rows || block_rows > INT32_MAX;
    const Variable blocks = is_one_block ? Variable() : rows / number(block_rows);
    const Variable rows_in_block = is_one_block ? rows : rows - (blocks * number(block_rows));
    const Variable drawn =
        form_.draws->bits_at((rows_in_block * number(all_keys_)) + key_numbers(), kDrawnBits, blocks);
    return zero_where(drawn < number(std::llround(std::ldexp(form_.dropout, kDrawnBits))),
                      argument(form_.dropout == 1 ? 0 : 1 / (1 - form_.dropout), dtype));
  }

 private:
  static Variable number(int64_t value) { return argument(value, kInt32); }

  static Variable numbers(const Span& span, bool are_rows) {
    return Variable(trace::iota(kInt32, are_rows ? Shape{span.length, 1} : Shape{span.length})) + number(span.start);
  }
  Variable query_numbers() const { return numbers(queries_, !keys_are_rows_); }
  Variable key_numbers() const { return numbers(keys_, keys_are_rows_); }

  Variable mask_part() const {
    Variable mask = form_.mask;
    const int last = mask.rank() - 1;
    if (mask.shape()[last - 1] != 1) mask = part_of(mask, last - 1, queries_);
    if (mask.shape()[last] != 1) mask = part_of(mask, last, keys_);
    return keys_are_rows_ ? transpose_matrices(mask) : mask;
  }

  const Attention& form_;
  int64_t all_queries_;
  int64_t all_keys_;
  Span queries_;
  Span keys_;
  bool keys_are_rows_;
};

Variable times(const Variable& values, const Variable& factor) { return factor ? values * factor : values; }

int64_t length_of(const Variable& sequence) { return sequence.shape()[sequence.rank() - 2].constant(); }

// What makes probabilities of each query's scores: as in Softmax, for all the queries.
struct Normalisers {
  Variable shift;
  Variable factor;
};

// `value` itself. The planner runs work when it is first wanted, so if every block's normalisers were wanted first, all
// the blocks' scores would wait together for their other readers.
Variable computed_after(const Variable& earlier, const Variable& value) {
  return select(is_nan(earlier), value, value);
}

// Attention a block of rows at a time.
//
// Each gradient has a pass of its own, over blocks of its own rows. Sharing a pass would save products, but then a
// block would add to every row of some gradient, or its scores would wait for a second reader. Either way, all the
// blocks together would hold as much as the scores.
class BlockedAttention {
 public:
  BlockedAttention(const Attention& form, const Variable& query, Variable key, Variable value)
      : form_(form),
        dtype_(query.dtype()),
        rows_dim_(query.rank() - 2),
        scale_(argument(form.scale, dtype_)),
        query_(query * scale_),
        key_(std::move(key)),
        value_(std::move(value)) {}

  std::pair<Variable, Normalisers> forward() const {
    std::vector<Variable> results;
    std::vector<Variable> shifts;
    std::vector<Variable> factors;
    for (const Tile& tile : tiles_by_query()) {
      const Softmax softmax(scores(tile));
      results.push_back(matmul(times(softmax.weights, tile.kept(dtype_)), rows_of(value_, tile.keys())) *
                        softmax.factor);
      const Variable totals = row_sums(results.back().detached());
      shifts.push_back(computed_after(totals, softmax.shift));
      factors.push_back(computed_after(totals, softmax.factor));
    }
    return {joined(results), {.shift = joined(shifts), .factor = joined(factors)}};
  }

  // `means` holds the dot product of each row of the result with its gradient.
  Variable query_gradient(const Normalisers& known, const Variable& gradient, const Variable& means) const {
    std::vector<Variable> blocks;
    for (const Tile& tile : tiles_by_query())
      blocks.push_back(matmul(score_gradient(tile, known, gradient, means), rows_of(key_, tile.keys())));
    return sum_to(joined(blocks) * scale_, query_.shape());
  }

  Variable key_gradient(const Normalisers& known, const Variable& gradient, const Variable& means) const {
    std::vector<Variable> blocks;
    for (const Tile& tile : tiles_by_key())
      blocks.push_back(matmul(score_gradient(tile, known, gradient, means), rows_of(query_, tile.queries())));
    return sum_to(joined(blocks), key_.shape());
  }

  Variable value_gradient(const Normalisers& known, const Variable& gradient) const {
    std::vector<Variable> blocks;
    for (const Tile& tile : tiles_by_key())
      blocks.push_back(matmul(times(probabilities(tile, known), tile.kept(dtype_)), rows_of(gradient, tile.queries())));
    return sum_to(joined(blocks), value_.shape());
  }

 private:
  Variable scores(const Tile& tile) const { return tile.masked(tile.products(query_, key_)); }
  Variable joined(const std::vector<Variable>& blocks) const { return cat(blocks, rows_dim_); }

  Variable probabilities(const Tile& tile, const Normalisers& known) const {
    return pointwise(ScalarOp::exp, scores(tile) - tile.of_queries(known.shift)) * tile.of_queries(known.factor);
  }

  Variable score_gradient(const Tile& tile, const Normalisers& known, const Variable& gradient,
                          const Variable& means) const {
    const Variable slopes = times(tile.products(gradient, value_), tile.kept(dtype_));
    return probabilities(tile, known) * (slopes - tile.of_queries(means));
  }

  // A causal block leaves out the pairs that are all masked.
  std::vector<Tile> tiles_by_query() const {
    const int64_t queries = length_of(query_);
    const int64_t keys = length_of(key_);
    std::vector<Tile> tiles;
    for (int64_t start = 0; start < queries; start += kBlockRows) {
      const int64_t end = std::min(start + kBlockRows, queries);
      tiles.emplace_back(form_, queries, keys, Span{.start = start, .length = end - start},
                         Span{.start = 0, .length = form_.is_causal ? std::min(end, keys) : keys}, false);
    }
    return tiles;
  }

  std::vector<Tile> tiles_by_key() const {
    const int64_t queries = length_of(query_);
    const int64_t keys = length_of(key_);
    std::vector<Tile> tiles;
    for (int64_t start = 0; start < keys; start += kBlockRows) {
      const int64_t first = form_.is_causal ? std::min(start, queries) : 0;
      tiles.emplace_back(form_, queries, keys, Span{.start = first, .length = queries - first},
                         Span{.start = start, .length = std::min(kBlockRows, keys - start)}, true);
    }
    return tiles;
  }

  const Attention& form_;
  ScalarType dtype_;
  int rows_dim_;
  Variable scale_;
  Variable query_;  // Scaled.
  Variable key_;
  Variable value_;
};

Variable attend_at_once(const Variable& query, const Variable& key, const Variable& value, const Attention& form) {
  const int64_t queries = length_of(query);
  const int64_t keys = length_of(key);
  const Tile tile(form, queries, keys, {.start = 0, .length = queries}, {.start = 0, .length = keys}, false);
  const Variable scores = tile.masked(tile.products(query, key) * argument(form.scale, query.dtype()));
  const Softmax softmax(scores.detached());
  const Variable probabilities = as_softmax_of(softmax.weights * softmax.factor, scores, scores.rank() - 1);
  return matmul(times(probabilities, tile.kept(query.dtype())), value);
}

}  // namespace

Variable attend(const Variable& query, const Variable& key, const Variable& value, const Attention& form) {
  const int64_t queries = length_of(query);
  const bool is_short = queries <= kBlockRows || length_of(key) <= kMostStoredScores / queries;
  if (is_short || form.mask.grad_node) return attend_at_once(query, key, value, form);

  const auto [result, normalisers] =
      BlockedAttention(form, query.detached(), key.detached(), value.detached()).forward();
  const auto gradients = [form, of_forward = normalisers](const ad::VjpContext& at, std::bitset<3> is_needed) {
    // Each pass scales the queries by an argument of its own, so the planner shares no scores between them.
    const auto pass = [&] { return BlockedAttention(form, at.saved[0], at.saved[1], at.saved[2]); };
    // A higher derivative needs their history.
    const Normalisers known = at.result.grad_node ? pass().forward().second : of_forward;
    const Variable means = row_sums(at.gradient * at.result);
    ad::Gradients each;
    if (is_needed[0]) each[0] = pass().query_gradient(known, at.gradient, means);
    if (is_needed[1]) each[1] = pass().key_gradient(known, at.gradient, means);
    if (is_needed[2]) each[2] = pass().value_gradient(known, at.gradient);
    return each;
  };
  return with_formula(kAttentionRule, result, {query, key, value}, gradients);
}

}  // namespace weft::runtime
