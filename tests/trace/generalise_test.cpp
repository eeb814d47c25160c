#include "trace/generalise.hpp"

#include <gmock/gmock.h>

#include <numeric>

#include "tests/support/random.hpp"
#include "trace/builders.hpp"
#include "trace/capture.hpp"
#include "trace/shape_rules.hpp"

namespace weft::trace {
namespace {

using testing::HasSubstr;

Value data(ShapeRef shape, ScalarType dtype = kFloat32) { return input(dtype, shape, std::make_shared<std::byte>()); }

Value sum(const Value& a, const Value& b) { return pointwise(ScalarOp::add, a, b); }

// Does what the plan cache does, and checks that each key which matches has the pattern's graph.
class Generalise : public testing::Test {
 protected:
  void see(const Value& root) {
    Capture capture;
    capture.collect({&root, 1});
    capture.choose_outputs(Keep::worthwhile);
    const Key& key = capture.key;
    std::vector<uint64_t> scalars = capture.scalars;
    if (!pattern_ || !pattern_->match(key.numbers(), scalars)) {
      samples_.push_back(sample_of(key, scalars));
      if (samples_.size() < 4) return;
      ++attempts_;
      pattern_ = generalise(key, samples_);
      if (!pattern_) return;
      ASSERT_TRUE(pattern_->match(key.numbers(), scalars));
      graph_ = pattern_->graph(key, scalars);
    }
    expect_instance(key.decode(capture.scalars), scalars);
  }

  std::string text() const { return pattern_ ? to_text(graph_) : "no pattern"; }
  int64_t symbols() const { return pattern_ ? std::ssize(pattern_->symbols) : -1; }
  int64_t draw(int64_t highest = 200) { return random_.between(2, highest); }

  support::Random random_{1};
  int attempts_ = 0;

 private:
  void expect_instance(const Graph& exact, std::span<const uint64_t> scalars) const {
    std::vector<int64_t> values;
    values.reserve(graph_.symbols.size());
    for (const GraphSymbol& symbol : graph_.symbols)
      values.push_back(symbol.source == GraphSymbol::kArgument ? static_cast<int64_t>(scalars[symbol.element]) : 3);
    for (NodeId id = 0; id < exact.size(); ++id) {
      const GraphNode& node = graph_[id];
      ASSERT_EQ(values_at(node.shape, values), values_at(exact[id].shape, values));
      if (node.op.primitive == Primitive::size && exact[id].op.primitive == Primitive::scalar) {
        ASSERT_EQ(value_at(node.amount, values), scalars[exact[id].op.position()]);
      } else if (node.start_argument < 0) {
        ASSERT_EQ(value_at(node.amount, values), value_at(exact[id].amount, values));
      }
    }
  }

  std::vector<Sample> samples_;
  std::optional<SizePattern> pattern_;
  Graph graph_;
};

Value split_and_reversed(const Value& source, const std::vector<int64_t>& lengths) {
  std::vector<Value> pieces;
  pieces.reserve(lengths.size());
  int64_t start = 0;
  for (const int64_t length : lengths)
    pieces.push_back(piece(source, {.start = std::exchange(start, start + length), .length = length}));
  std::ranges::reverse(pieces);
  return cat(pieces, 0);
}

TEST_F(Generalise, ABatchSizeBecomesOneSymbolAndTheRestStay) {
  for (int step = 0; step < 50; ++step) {
    const Value root = sum(matmul(data({draw(), 8}), data({8, 5})), data({1, 5}));
    see(root);
  }
  EXPECT_EQ(attempts_, 1);
  EXPECT_EQ(text(),
            "s0 = scalar 0\n"
            "%0: float32[s0, 8] = input 0\n"
            "%1: float32[8, 5] = input 1\n"
            "%2: float32[s0, 5] = matmul(%0, %1)\n"
            "%3: float32[1, 5] = input 2\n"
            "%4: float32[s0, 5] = add(%2, %3)\n"
            "return %4\n");
}

TEST_F(Generalise, AProductIsFoundEvenIfItComesFirst) {
  for (int step = 0; step < 50; ++step) {
    const int64_t batch = draw();
    const int64_t length = draw();
    see(sum(data({batch * length, 3}), reshape(data({batch, length, 3}), {batch * length, 3})));
  }
  EXPECT_EQ(attempts_, 1);
  EXPECT_THAT(text(), HasSubstr("float32[s0*s1, 3] = input 0"));
}

TEST_F(Generalise, OneReshapeMayJoinSomeDimsAndDivideAnother) {
  for (int step = 0; step < 50; ++step) {
    const int64_t batch = draw();
    const int64_t length = draw();
    const int64_t width = draw();
    see(reshape(data({batch, length, 4 * width}), {batch * length, 4, width}));
  }
  EXPECT_EQ(attempts_, 1);
  EXPECT_THAT(text(), HasSubstr("float32[s0*s1, 4, s2] = reshape"));
}

TEST_F(Generalise, ASymbolNeedNotBeAnyOfTheNumbers) {
  for (int step = 0; step < 50; ++step) {
    const int64_t units = draw();
    see(reshape(data({2 * units, 6}), {3 * units, 4}));
  }
  EXPECT_EQ(attempts_, 1);
  EXPECT_THAT(text(), HasSubstr("float32[3*s0, 4] = reshape"));
}

TEST_F(Generalise, PiecesLieBetweenBoundaries) {
  for (int step = 0; step < 50; ++step) {
    const int64_t first = draw(40);
    const int64_t second = draw(40);
    see(split_and_reversed(data({100}), {first, second, 100 - first - second}));
  }
  EXPECT_EQ(attempts_, 1);
  EXPECT_THAT(text(), HasSubstr("float32[100 - s1] = split_with_sizes(%0) dim=0 start=s1"));
  EXPECT_THAT(text(), HasSubstr("float32[s1 - s0] = split_with_sizes(%0) dim=0 start=s0"));
}

class ManyPieces : public Generalise, public testing::WithParamInterface<int> {};

TEST_P(ManyPieces, NeedFewSamplesThoughTheirLengthsOftenCoincide) {
  for (int step = 0; step < 100; ++step) {
    std::vector<int64_t> lengths(GetParam());
    for (int64_t& length : lengths) length = random_.between(0, 4);
    see(split_and_reversed(data({std::reduce(lengths.begin(), lengths.end())}), lengths));
  }
  EXPECT_LE(attempts_, 8);
  EXPECT_EQ(symbols(), GetParam());
}

INSTANTIATE_TEST_SUITE_P(Counts, ManyPieces, testing::Values(8, 64, 300));

TEST_F(Generalise, ChunksOfAVaryingExtentStayEqual) {
  for (int step = 0; step < 100; ++step) {
    const int64_t extent = 20 + draw();
    const int64_t chunk = (extent + 3) / 4;
    see(split_and_reversed(data({extent}), {chunk, chunk, chunk, extent - 3 * chunk}));
  }
  EXPECT_LE(attempts_, 2);
  EXPECT_EQ(symbols(), 2);
  EXPECT_THAT(text(), HasSubstr("start=3*s1"));
}

TEST_F(Generalise, AStartThatFollowsTheExtentIsASizeButAMovingOneIsNot) {
  for (int step = 0; step < 50; ++step) {
    const int64_t length = draw();
    const Value window = slice(data({1000}), {.start = draw(), .length = length});
    see(slice(window, {.start = length - 1, .length = 1}));
  }
  EXPECT_EQ(attempts_, 1);
  EXPECT_THAT(text(), HasSubstr("%1: int64[] = scalar 0"));
  EXPECT_THAT(text(), HasSubstr("%3: int64[] = size s0 - 1"));
}

TEST_F(Generalise, ABrokenCoincidenceCostsOneMoreAttempt) {
  for (int step = 0; step < 50; ++step) {
    const int64_t rows = draw();
    see(pointwise(ScalarOp::exp, data({rows, step < 25 ? rows : draw()})));
    if (step == 24) {
      EXPECT_EQ(symbols(), 1);
    }
  }
  EXPECT_EQ(attempts_, 2);
  EXPECT_EQ(symbols(), 2);
}

TEST_F(Generalise, ADimThatBroadcastsInOneSampleHasNoPattern) {
  for (const int64_t rows : {5, 6, 7}) see(sum(data({rows}), data({rows})));
  see(sum(data({8}), data({1})));
  EXPECT_EQ(attempts_, 1);
  EXPECT_EQ(text(), "no pattern");
}

TEST_F(Generalise, TheBoundsAndCoefficientsOfComputedSizesVaryToo) {
  for (int step = 0; step < 50; ++step) {
    const int64_t rows = draw();
    const int64_t width = draw();
    const Value mask = data({rows}, kBool);
    const Size count = computed_size(reduce(ScalarOp::add, cast(mask, kInt64), 1, false), 0, rows, rows / 2);
    const Value selected = compact(data({rows, width, 2}), mask, count, true);
    see(cat(std::array{reshape(selected, {count * width * 2}), data({rows})}, 0));
  }
  EXPECT_EQ(attempts_, 1);
  EXPECT_EQ(symbols(), 2);
  EXPECT_THAT(text(), HasSubstr("at most s1"));
  EXPECT_THAT(text(), HasSubstr("float32[s1 + 2*s0*s2] = cat"));
}

TEST(ShapeRules, ChangingAnyOneExtentIsNoticed) {
  const Value x = data({6, 4});
  const Value index = data({3, 4}, kInt64);
  const Value mask = data({6}, kBool);
  const Value half = piece(x, {.start = 1, .length = 3});
  const std::vector<Region> parts{{.start = 2, .value = half}};
  const std::vector<Value> terms{matmul(x, permute(matmul(permute(x, {1, 0}), x), {1, 0})),
                                 cat(std::array{gather(x, 0, index), slice(x, {.start = 2, .length = 3})}, 0),
                                 scatter_add(half, 0, index, 6),
                                 regions({6, 4}, 0, 1, parts),
                                 overwrite(x, {.start = 0, .length = 3}, half),
                                 spread(compact(x, mask, 3, false), mask, false),
                                 expand(reduce(ScalarOp::add, cumsum(x, 0), only_dim(0), true), {6, 4}),
                                 reshape(as_pairs(as_complex(reshape(x, {12, 2}))), {6, 4})};
  const Value root = std::accumulate(terms.begin(), terms.end(), x, sum);
  Capture capture;
  capture.collect({&root, 1});
  const Graph graph = capture.key.decode(capture.scalars);
  ASSERT_TRUE(is_well_formed(graph));

  for (NodeId id = 0; id < graph.size(); ++id) {
    for (int dim = 0; dim < rank(graph[id].shape); ++dim) {
      // The number of packed rows is anything that the two sides choose.
      if (graph[id].op.primitive == Primitive::compact && dim == 0) continue;
      Graph changed = graph;
      changed.nodes[id].shape[dim] = graph_symbol(0, 100, size_hint(graph[id].shape[dim]));
      EXPECT_FALSE(is_well_formed(changed)) << to_text(changed);
    }
  }
}

}  // namespace
}  // namespace weft::trace
