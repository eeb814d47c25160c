#include "runtime/ops/attend.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "autograd/rules.hpp"
#include "runtime/ops/reductions.hpp"

namespace weft::runtime {
namespace {

using autograd::constant;

// Up to this many scores for each head, storing them costs less than computing them again.
constexpr int64_t kMostStoredScores = int64_t{256} * 256;
constexpr int64_t kBlockRows = 128;
constexpr int kDrawnBits = 24;

constexpr autograd::CompositeRule kAttentionRule =
    autograd::formula_rule("ScaledDotProductAttentionBackward0", /*saves_result=*/true);

struct Span {
  int64_t start = 0;
  int64_t length = 0;
};

Traced part_of(const Traced& source, int dim, const Span& span) {
  const Size& extent = source.shape()[dim];
  if (extent == span.length) return source;
  return piece(source, {.dim = dim, .start = span.start, .length = span.length});
}

Traced rows_of(const Traced& matrices, const Span& span) { return part_of(matrices, matrices.rank() - 2, span); }

Traced row_sums(const Traced& values) {
  return reduce(ScalarOp::add, values, trace::only_dim(values.rank() - 1), true);
}

Traced minus_infinity(ScalarType dtype) { return constant(dtype, -std::numeric_limits<double>::infinity()); }

// A softmax along the last dim is weights * factor, where the weights are exp(scores - shift). For a row of -inf, it is
// zeros.
struct Softmax {
  explicit Softmax(const Traced& scores) {
    const Traced most = reduce(ScalarOp::max, scores.detached(), trace::only_dim(scores.rank() - 1), true);
    const Traced is_blind = most == minus_infinity(scores.dtype());
    shift = zero_where(is_blind, most);
    weights = pointwise(ScalarOp::exp, scores - shift);
    factor = 1 / select(is_blind, constant(scores.dtype(), 1), row_sums(weights));
  }

  Traced shift;
  Traced weights;
  Traced factor;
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
  Traced products(const Traced& by_query, const Traced& by_key) const {
    const Traced a = rows_of(by_query, queries_);
    const Traced b = rows_of(by_key, keys_);
    return keys_are_rows_ ? matmul(b, transpose_matrices(a)) : matmul(a, transpose_matrices(b));
  }

  // The tile's part of a column that has a number for each query.
  Traced of_queries(const Traced& column) const {
    const Traced part = rows_of(column, queries_);
    return keys_are_rows_ ? transpose_matrices(part) : part;
  }

  Traced masked(Traced scores) const {
    const Traced excluded = minus_infinity(scores.dtype());
    if (form_.mask) {
      const Traced mask = mask_part();
      scores = mask.dtype() == kBool ? select(mask, scores, excluded) : scores + mask;
    }
    return form_.is_causal ? select(key_numbers() <= query_numbers(), scores, excluded) : scores;
  }

  // What dropout multiplies each probability by, or nothing.
  Traced kept(ScalarType dtype) const {
    if (!form_.draws) return {};
    Shape heads = form_.batch;
    heads.insert(heads.end(), 2, 1);
    const Traced rows = (Traced(trace::iota(kInt32, heads)) * number(all_queries_)) + query_numbers();
    // A block of the stream holds whole rows.
    const int64_t block_rows = RandomStream::kBlockLength / std::max<int64_t>(all_keys_, 2);
    const bool is_one_block =
        upper_bound(trace::numel(form_.batch) * all_queries_) <= block_rows || block_rows > INT32_MAX;
    const Traced blocks = is_one_block ? Traced() : rows / number(block_rows);
    const Traced rows_in_block = is_one_block ? rows : rows - (blocks * number(block_rows));
    const Traced drawn = form_.draws->bits_at((rows_in_block * number(all_keys_)) + key_numbers(), kDrawnBits, blocks);
    return zero_where(drawn < number(std::llround(std::ldexp(form_.dropout, kDrawnBits))),
                      argument(form_.dropout == 1 ? 0 : 1 / (1 - form_.dropout), dtype));
  }

 private:
  static Traced number(int64_t value) { return argument(value, kInt32); }

  static Traced numbers(const Span& span, bool are_rows) {
    return Traced(trace::iota(kInt32, are_rows ? Shape{span.length, 1} : Shape{span.length})) + number(span.start);
  }
  Traced query_numbers() const { return numbers(queries_, !keys_are_rows_); }
  Traced key_numbers() const { return numbers(keys_, keys_are_rows_); }

  Traced mask_part() const {
    Traced mask = form_.mask;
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

Traced times(const Traced& values, const Traced& factor) { return factor ? values * factor : values; }

int64_t length_of(const Traced& sequence) { return sequence.shape()[sequence.rank() - 2].constant(); }

// What makes probabilities of each query's scores: as in Softmax, for all the queries.
struct Normalisers {
  Traced shift;
  Traced factor;
};

// `value` itself. The planner runs work when it is first wanted, so if every block's normalisers were wanted first, all
// the blocks' scores would wait together for their other readers.
Traced computed_after(const Traced& earlier, const Traced& value) { return select(is_nan(earlier), value, value); }

// Attention a block of rows at a time.
//
// Each gradient has a pass of its own, over blocks of its own rows. Sharing a pass would save products, but then a
// block would add to every row of some gradient, or its scores would wait for a second reader. Either way, all the
// blocks together would hold as much as the scores.
class BlockedAttention {
 public:
  BlockedAttention(const Attention& form, const Traced& query, Traced key, Traced value)
      : form_(form),
        dtype_(query.dtype()),
        rows_dim_(query.rank() - 2),
        scale_(argument(form.scale, dtype_)),
        query_(query * scale_),
        key_(std::move(key)),
        value_(std::move(value)) {}

  std::pair<Traced, Normalisers> forward() const {
    std::vector<Traced> results;
    std::vector<Traced> shifts;
    std::vector<Traced> factors;
    for (const Tile& tile : tiles_by_query()) {
      const Softmax softmax(scores(tile));
      results.push_back(matmul(times(softmax.weights, tile.kept(dtype_)), rows_of(value_, tile.keys())) *
                        softmax.factor);
      const Traced totals = row_sums(results.back().detached());
      shifts.push_back(computed_after(totals, softmax.shift));
      factors.push_back(computed_after(totals, softmax.factor));
    }
    return {joined(results), {.shift = joined(shifts), .factor = joined(factors)}};
  }

  // `means` holds the dot product of each row of the result with its gradient.
  Traced query_gradient(const Normalisers& known, const Traced& gradient, const Traced& means) const {
    std::vector<Traced> blocks;
    for (const Tile& tile : tiles_by_query())
      blocks.push_back(matmul(score_gradient(tile, known, gradient, means), rows_of(key_, tile.keys())));
    return sum_to(joined(blocks) * scale_, query_.shape());
  }

  Traced key_gradient(const Normalisers& known, const Traced& gradient, const Traced& means) const {
    std::vector<Traced> blocks;
    for (const Tile& tile : tiles_by_key())
      blocks.push_back(matmul(score_gradient(tile, known, gradient, means), rows_of(query_, tile.queries())));
    return sum_to(joined(blocks), key_.shape());
  }

  Traced value_gradient(const Normalisers& known, const Traced& gradient) const {
    std::vector<Traced> blocks;
    for (const Tile& tile : tiles_by_key())
      blocks.push_back(matmul(times(probabilities(tile, known), tile.kept(dtype_)), rows_of(gradient, tile.queries())));
    return sum_to(joined(blocks), value_.shape());
  }

 private:
  Traced scores(const Tile& tile) const { return tile.masked(tile.products(query_, key_)); }
  Traced joined(const std::vector<Traced>& blocks) const { return cat(blocks, rows_dim_); }

  Traced probabilities(const Tile& tile, const Normalisers& known) const {
    return pointwise(ScalarOp::exp, scores(tile) - tile.of_queries(known.shift)) * tile.of_queries(known.factor);
  }

  Traced score_gradient(const Tile& tile, const Normalisers& known, const Traced& gradient, const Traced& means) const {
    const Traced slopes = times(tile.products(gradient, value_), tile.kept(dtype_));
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
  Traced scale_;
  Traced query_;  // Scaled.
  Traced key_;
  Traced value_;
};

Traced attend_at_once(const Traced& query, const Traced& key, const Traced& value, const Attention& form) {
  const int64_t queries = length_of(query);
  const int64_t keys = length_of(key);
  const Tile tile(form, queries, keys, {.start = 0, .length = queries}, {.start = 0, .length = keys}, false);
  const Traced scores = tile.masked(tile.products(query, key) * argument(form.scale, query.dtype()));
  const Softmax softmax(scores.detached());
  const Traced probabilities = as_softmax_of(softmax.weights * softmax.factor, scores, scores.rank() - 1);
  return matmul(times(probabilities, tile.kept(query.dtype())), value);
}

}  // namespace

Traced attend(const Traced& query, const Traced& key, const Traced& value, const Attention& form) {
  const int64_t queries = length_of(query);
  const bool is_short = queries <= kBlockRows || length_of(key) <= kMostStoredScores / queries;
  if (is_short || form.mask.history) return attend_at_once(query, key, value, form);

  const auto [result, normalisers] =
      BlockedAttention(form, query.detached(), key.detached(), value.detached()).forward();
  const auto gradients = [form, of_forward = normalisers](const autograd::Application& at, std::bitset<3> is_needed) {
    // Each pass scales the queries by an argument of its own, so the planner shares no scores between them.
    const auto pass = [&] { return BlockedAttention(form, at.saved[0], at.saved[1], at.saved[2]); };
    // A higher derivative needs their history.
    const Normalisers known = at.result.history ? pass().forward().second : of_forward;
    const Traced means = row_sums(at.gradient * at.result);
    autograd::Gradients each;
    if (is_needed[0]) each[0] = pass().query_gradient(known, at.gradient, means);
    if (is_needed[1]) each[1] = pass().key_gradient(known, at.gradient, means);
    if (is_needed[2]) each[2] = pass().value_gradient(known, at.gradient);
    return each;
  };
  return with_formula(kAttentionRule, result, {query, key, value}, gradients);
}

}  // namespace weft::runtime
