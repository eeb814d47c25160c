// Margin losses, and those of counts and sequences.
#include "tests/ops/row.hpp"

namespace weft::op_table {
namespace {

void add_margin_losses(Table& table) {
  table.add("soft_margin_loss", floats())
      .sample(CALL(soft_margin_loss(a, (b.to(a.scalar_type()) * 2 - 1))), {reals({5, 19}), masks({5, 19})})
      .pin(CALL(soft_margin_loss(a, b, Reduction::None)), {{0.0, -1000.0}, {1.0, 1.0}}, {{0.69314718, 1000.0}})
      .fuses(3, 3);
  table.add("hinge_embedding_loss", floats())
      .sample(CALL(hinge_embedding_loss(a, (b.to(a.scalar_type()) * 2 - 1), 0.75)), {reals({5, 19}), masks({5, 19})})
      .pin(CALL(hinge_embedding_loss(a, b, 1, Reduction::None)), {{0.25, 0.25, 3.0}, {1, -1, -1}}, {{0.25, 0.75, 0.0}})
      .fuses(3, 3);
  table.add("margin_ranking_loss", floats())
      .sample(CALL(margin_ranking_loss(a, c, (b.to(a.scalar_type()) * 2 - 1), 0.25)),
              {reals({19}), masks({19}), reals({19})})
      .pin(CALL(margin_ranking_loss(a, b, c, 1, Reduction::None)), {{3.0, 3.0}, {1.0, 1.0}, {1, -1}}, {{0.0, 3.0}})
      .rejects(CALL(margin_ranking_loss(a, a, b)), {reals({2}), reals({2, 1})})
      .fuses(3, 3);
  table.add("cosine_embedding_loss", floats())
      .sample(CALL(cosine_embedding_loss(a, c, (b.to(a.scalar_type()) * 2 - 1), 0.125)),
              {reals({9, 4}), masks({9}), reals({9, 4})})
      .pin(CALL(cosine_embedding_loss(a, b, c, 0.5, Reduction::None)),
           {{{3.0, 4.0}, {3.0, 4.0}}, {{0.0, 1.0}}, {1, -1}}, {{0.2, 0.3}})
      .fuses(3, 6);
  table.add("triplet_margin_loss", floats())
      .sample(CALL(triplet_margin_loss(a, b, c, 1, 2, 1e-6, true)), {reals({9, 4}), reals({9, 4}), reals({9, 4})})
      .pin(CALL(triplet_margin_loss(a, b, c, 1, 1, 0)), {{{0.0}}, {{3.0}}, {{-2.0}}}, {2.0})
      .fuses(3, 5);
  table.add("multi_margin_loss", wide_floats())
      .sample(CALL(multi_margin_loss(a, b)), {reals({9, 4}), places({9}, 4)})
      .gives({{{0.5, 0.0, -2.0, 1.0}}, {0}}, {0.5})
      .sample(CALL(multi_margin_loss(a, b, 2, 0.5, arange(3, a.options()), Reduction::None)),
              {reals({4, 3}), places({4}, 3)})
      .rejects(CALL(multi_margin_loss(a, b + 3)), {reals({2, 3}), places({2}, 3)})
      .fuses(4, 11);
  table.add("multilabel_margin_loss", wide_floats())
      .sample(CALL(multilabel_margin_loss(a, b - 1)), {reals({9, 4}), places({9, 4}, 5)})
      .pin(CALL(multilabel_margin_loss(a, b)), {{{0.1, 0.2, 0.4, 0.8}}, {{3, 0, -1, 1}}}, {0.85})
      .rejects(CALL(multilabel_margin_loss(a, b + 3)), {reals({3}), places({3}, 3)})
      .fuses(3, 15)
      .on_a_gpu(9);
}

void add_count_and_sequence_losses(Table& table) {
  table.add("poisson_nll_loss", floats())
      .sample(CALL(poisson_nll_loss(a, b, true, true, 1e-8, Reduction::Mean)), {reals({5, 19}), positives({5, 19})})
      .pin(CALL(poisson_nll_loss(a, b, false, false, 0, Reduction::None)), {{1.0, 2.0}, {5.0, 0.0}}, {{1.0, 2.0}})
      .fuses(3, 3);
  table.add("nll_loss2d", floats())
      .sample(CALL(nll_loss2d(a, b)), {reals({2, 3, 2, 4}), places({2, 2, 4}, 3)})
      .gives({{{{{-1.0}}, {{-2.0}}}}, {{{1}}}}, {2.0})
      .rejects(CALL(nll_loss2d(a, b)), {reals({2, 3}), places({2}, 3)})
      .fuses(6, 6);
  table.add("ctc_loss", wide_floats())
      .sample(CALL(ctc_loss(a.log_softmax(2), b + 1, {7, 5, 6}, {3, 2, 0})), {reals({7, 3, 4}), places({3, 3}, 3)})
      .pin(CALL(ctc_loss(full({2, 1, 2}, 0.5).log(), a, IntArrayRef(2), IntArrayRef(1), 0, Reduction::None)), {{{1}}},
           {{0.28768207}})
      .pin(CALL(ctc_loss(full({2, 1, 2}, 0.5).log(), a, IntArrayRef(2), IntArrayRef(2), 0, Reduction::None)),
           {{{1, 1}}}, {{kInf}})
      .sample(CALL(ctc_loss(a.log_softmax(2), b, {3, 2}, {1, 3}, 2, Reduction::None, true)),
              {reals({3, 2, 3}), places({4}, 2)})
      .rejects(CALL(ctc_loss(a, b, IntArrayRef(3), IntArrayRef(1))), {reals({2, 1, 3}), places({1, 1}, 3)})
      .fuses(10, 31);
}

}  // namespace

Table margin_rows() {
  Table table;
  add_margin_losses(table);
  add_count_and_sequence_losses(table);
  return table;
}

}  // namespace weft::op_table
