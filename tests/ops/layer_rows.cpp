// Convolution, pooling, normalization, attention and resizing.
#include "tests/ops/row.hpp"
#include "weft/nn/resize.hpp"

namespace weft::op_table {
namespace {

void add_convolutions(Table& table) {
  table.add("conv1d", floats())
      .sample(CALL(conv1d(a, b, c, 2, 1)), {reals({4, 3, 9}), reals({5, 3, 3}), reals({5})})
      .gives({{{1.0, 2.0, 3.0, 4.0}}, {{{1.0, 10.0, 100.0}}}, {0.5}}, {{{210.5, 432.5}}})
      .sample(CALL(conv1d(a, b, {}, 1, "same", 3)), {reals({2, 7}), reals({3, 2, 2})})
      .gives({{{1.0, 2.0, 3.0}}, {{{1.0, 10.0}}}}, {{{30.0, 1.0, 2.0}}})
      .rejects(CALL(conv1d(a, b, {}, 2, "same")), {reals({1, 4}), reals({1, 1, 2})})
      .rejects(CALL(conv1d(a, b)), {reals({1, 2}), reals({1, 1, 3})})
      .fuses(5, 20)
      .on_a_gpu(6);
  table.add("conv2d", floats())
      .sample(CALL(conv2d(a, b, c, 1, 1)), {reals({4, 4, 5, 4}), reals({5, 4, 3, 3}), reals({5})})
      .keeps_channels_last()
      .pin(CALL(conv2d(a, b)), {{{{1.0, 2.0, 3.0}, {4.0, 5.0, 6.0}}}, {{{{1.0, 0.0}, {0.0, -2.0}}}}},
           {{{{-9.0, -10.0}}}})
      .sample(CALL(conv2d(a, b, {}, {2, 1}, IntArrayRef{0, 2}, {1, 2}, 2)), {reals({2, 6, 5, 4}), reals({4, 3, 3, 2})})
      .sample(CALL(conv2d(a, b, {}, 1, 1, 1, 3)), {reals({2, 3, 4, 4}), reals({3, 1, 3, 3})})
      .sample(CALL(conv2d(a, b)), {reals({2, 3, 4, 2}), reals({5, 3, 1, 1})})
      .also_on({reals({0, 2, 4, 4}), reals({3, 2, 2, 2})})
      .rejects(CALL(conv2d(a, b)), {reals({1, 2, 4, 4}), reals({1, 3, 2, 2})})
      .rejects(CALL(conv2d(a, b, c)), {reals({1, 2, 4, 4}), reals({1, 2, 2, 2}), reals({2})})
      .rejects(CALL(conv2d(a, b, {}, 0)), {reals({1, 2, 4, 4}), reals({1, 2, 2, 2})})
      .fuses(5, 25)
      .on_a_gpu(6);
  table.add("conv_transpose1d", floats())
      .sample(CALL(conv_transpose1d(a, b, {}, 2, 0, 1)), {reals({4, 3, 5}), reals({3, 2, 3})})
      .gives({{{1.0, 2.0}}, {{{1.0, 10.0, 100.0}}}}, {{{1.0, 10.0, 102.0, 20.0, 200.0, 0.0}}})
      .rejects(CALL(conv_transpose1d(a, b, {}, 2, 0, 2)), {reals({1, 4}), reals({1, 1, 2})})
      .fuses(5, 17)
      .on_a_gpu(6);
  table.add("conv_transpose2d", floats())
      .sample(CALL(conv_transpose2d(a, b, c, 2, 1)), {reals({4, 2, 3, 3}), reals({2, 4, 4, 4}), reals({4})})
      .keeps_channels_last()
      .pin(CALL(conv_transpose2d(a, b)), {{{{1.0, 2.0}}}, {{{{1.0, 10.0}, {3.0, 0.0}}}}},
           {{{{1.0, 12.0, 20.0}, {3.0, 6.0, 0.0}}}})
      .sample(CALL(conv_transpose2d(a, b, {}, 1, 0, 0, 2, 2)), {reals({1, 4, 2, 3}), reals({4, 3, 2, 2})})
      .rejects(CALL(conv_transpose2d(a, b)), {reals({1, 2, 4, 4}), reals({3, 2, 2, 2})})
      .fuses(6, 44);
}

void add_pools(Table& table) {
  table.add("max_pool1d", floats())
      .sample(CALL(max_pool1d(a, 2, 2, 0, 1, true)), {reals({4, 3, 9})})
      .gives({{{1.0, 5.0, kNan, 2.0, -3.0}}}, {{{5.0, kNan, -3.0}}})
      .sample(CALL(max_pool1d(a, 25)), {reals({2, 53})})
      .sample(CALL(max_pool1d(a, 26, 7, 9, 2, true)), {reals({2, 53})})
      .rejects(CALL(max_pool1d(a, 2, 2, 2)), {reals({1, 4})})
      .fuses(1, 4);
  table.add("max_pool2d", floats())
      .sample(CALL(max_pool2d(a, 2)), {reals({4, 3, 4, 6})})
      .keeps_channels_last()
      .gives({{{{1.0, 2.0, 9.0}, {4.0, 3.0, 9.0}}}}, {{{{4.0}}}})
      .sample(CALL(max_pool2d(a, {3, 2}, {2, 1}, 1, {1, 2})), {reals({2, 5, 4})})
      .sample(CALL(max_pool2d(a, 3, 2, 1, 1, true)), {reals({2, 3, 6, 5})})
      .rejects(CALL(max_pool2d(a, 3)), {reals({1, 2, 2})})
      .fuses(1, 5);
  table.add("avg_pool1d", floats())
      .sample(CALL(avg_pool1d(a, 3, 2, 1, false, false)), {reals({4, 3, 9})})
      .gives({{{2.0, 4.0, 6.0}}}, {{{3.0, 5.0}}})
      .sample(CALL(avg_pool1d(a, 5)), {reals({2, 11})})
      .gives({{{1.0, 2.0, 3.0, 4.0, 5.0, 99.0}}}, {{{3.0}}})
      .sample(CALL(avg_pool1d(a, 26, 7, 9, true, false)), {reals({2, 53})})
      .fuses(2, 9);
  table.add("avg_pool2d", floats())
      .sample(CALL(avg_pool2d(a, 2)), {reals({4, 3, 4, 6})})
      .keeps_channels_last()
      .gives({{{{1.0, 2.0}, {4.0, 5.0}}}}, {{{{3.0}}}})
      .sample(CALL(avg_pool2d(a, 3, 2, 1, true)), {reals({2, 4, 5})})
      .pin(CALL(avg_pool2d(a, 2, 2, 0, false, true, 3)), {{{{1.0, 2.0}, {4.0, 5.0}}}}, {{{{4.0}}}})
      .rejects(CALL(avg_pool2d(a, 2, 2, 0, false, true, 0)), {reals({1, 2, 2})})
      .fuses(1, 4);
  table.add("adaptive_avg_pool1d", floats())
      .sample(CALL(adaptive_avg_pool1d(a, 2)), {reals({4, 3, 9})})
      .gives({{{2.0, 4.0, 8.0}}}, {{{3.0, 6.0}}})
      .sample(CALL(adaptive_avg_pool1d(a, 25)), {reals({2, 53})})
      .also_on({reals({2, 7})})
      .fuses(1, 6);
  table.add("adaptive_avg_pool2d", floats())
      .sample(CALL(adaptive_avg_pool2d(a, {1, 1})), {reals({4, 3, 4, 6})})
      .keeps_channels_last()
      .gives({{{{1.0, 2.0}, {4.0, 5.0}}}}, {{{{3.0}}}})
      .spelled(CALL(adaptive_avg_pool2d(a, 1)))
      .sample(CALL(adaptive_avg_pool2d(a, {3, 2})), {reals({2, 2, 6})})
      .also_on({reals({2, 3, 5, 6})})
      .keeps_channels_last()
      .rejects(CALL(adaptive_avg_pool2d(a, -1)), {reals({1, 2, 2})})
      .fuses(1, 3);
}

// The result, and the running statistics after it.
Tensors tracked_batch_norm(const Tensor& input) {
  const Tensor mean = zeros(input.size(1), input.options());
  const Tensor variance = ones(input.size(1), input.options());
  return {batch_norm(input, {}, {}, mean, variance, true, 0.5, 0, false), mean, variance};
}

void add_norms(Table& table) {
  table.add("layer_norm", floats())
      .sample(CALL(layer_norm(a, {19}, b, c)), {reals({5, 19}), reals({19}), reals({19})})
      .pin(CALL(layer_norm(a, {2}, b, c, 0)), {{10000.0, 10002.0}, {2.0, 3.0}, {0.5, 0.0}}, {{-1.5, 3.0}})
      .sample(CALL(layer_norm(a, {3, 4})), {reals({2, 3, 4})})
      .also_on({reals({2, 5, 3, 4})})
      .sample(CALL(layer_norm(a, {1000})), {reals({2, 1000})})
      .rejects(CALL(layer_norm(a, {3})), {reals({3, 4})})
      .rejects(CALL(layer_norm(a, {4}, b)), {reals({3, 4}), reals({3})})
      .fuses(3, 12);
  table.add("rms_norm", floats())
      .sample(CALL(rms_norm(a, {19}, b)), {reals({5, 19}), reals({19})})
      .pin(CALL(rms_norm(a, {2})), {{1.0, 7.0}}, {{0.2, 1.4}})
      .also_on({reals({2, 3, 2, 19}), reals({19})})
      .keeps_channels_last()
      .fuses(3, 7);
  table.add("group_norm", floats())
      .sample(CALL(group_norm(a, 2, b, c)), {reals({4, 6, 5}), reals({6}), reals({6})})
      .pin(CALL(group_norm(a, 2, {}, {}, 0)), {{{1.0, 3.0, 8.0, 0.0}}}, {{{-1.0, 1.0, 1.0, -1.0}}})
      .also_on({reals({2, 6, 3, 5}), reals({6}), reals({6})})
      .keeps_channels_last()
      .rejects(CALL(group_norm(a, 2)), {reals({2, 3})})
      .fuses(3, 22);
  table.add("batch_norm", floats())
      .sample(CALL(batch_norm(a, b, c, {}, {}, true, 0.1, 1e-5, false)), {reals({4, 3, 5}), reals({3}), reals({3})})
      .pin(CALL(tracked_batch_norm(a)), {{{1.0}, {3.0}}}, {{{-1.0}, {1.0}}, {1.0}, {1.5}})
      .pin(CALL(batch_norm(a, {}, {}, b, c, false, 0.1, 0, false)), {{{1.0}, {3.0}}, {1.0}, {4.0}}, {{{0.0}, {1.0}}})
      .also_on({reals({4, 3, 2, 5}), reals({3}), reals({3})})
      .keeps_channels_last()
      .sample(CALL(batch_norm(a, b, {}, ones({3}, a.options()), full({3}, 2, a.options()), false, 0.1, 1e-5, false)),
              {reals({4, 3, 2, 5}), reals({3})})
      .keeps_channels_last()
      .rejects(CALL(batch_norm(a, {}, {}, {}, {}, false, 0.1, 0, false)), {reals({2, 3})})
      .fuses(7, 12);
}

void add_attention(Table& table) {
  table.add("scaled_dot_product_attention", floats())
      .sample(CALL(scaled_dot_product_attention(a, b, c, {}, 0, true)),
              {reals({4, 5, 3}), reals({4, 6, 3}), reals({4, 6, 2})})
      .gives({{{0.0}, {0.0}}, {{1.0}, {2.0}}, {{4.0}, {8.0}}}, {{{4.0}, {6.0}}})
      .sample(CALL(scaled_dot_product_attention(a, b, c, d)),
              {reals({2, 3, 4}), reals({5, 4}), reals({1, 5, 2}), masks({3, 5})})
      .gives({{{0.0}, {0.0}}, {{1.0}, {2.0}}, {{4.0}, {8.0}}, {{false, true}, {false, false}}}, {{{8.0}, {0.0}}})
      .also_on({reals({3, 4}), reals({5, 4}), reals({5, 2}), reals({3, 5})})
      .sample(CALL(scaled_dot_product_attention(a, b, b, {}, 0.25, false, 0.3, true)),
              {reals({4, 3, 2}), reals({2, 5, 2})})
      .sample(CALL(scaled_dot_product_attention(a, b, c)),
              {reals({2, 3, 5, 4}), reals({2, 3, 6, 4}), reals({2, 3, 6, 4})})
      .rejects(CALL(scaled_dot_product_attention(a, b, b)), {reals({2, 3}), reals({2, 4})})
      .fuses(3, 23)
      .on_a_gpu(11);
}

using Interpolation = nn::functional::InterpolateFuncOptions;

Tensor resized(const Tensor& input, const Sizes& size, const Interpolation::mode_t& mode,
               std::optional<bool> align_corners = std::nullopt) {
  return nn::functional::interpolate(input, Interpolation().size(size).mode(mode).align_corners(align_corners));
}

Tensor smoothly(const Tensor& input, const std::vector<int64_t>& size, const Interpolation::mode_t& mode,
                bool align_corners) {
  return nn::functional::interpolate(input,
                                     Interpolation().size(size).mode(mode).align_corners(align_corners).antialias(true))
      .contiguous();
}

void add_resizing(Table& table) {
  table.add("antialias", {kFloat64})
      .sample(CALL(smoothly(a, {3, 9}, kBilinear, false)), {reals({1, 2, 11, 4})})
      .sample(CALL(smoothly(a, {4, 3}, kBicubic, false)), {reals({1, 2, 3, 13})})
      .sample(CALL(smoothly(a, {3, 7}, kBicubic, true)), {reals({1, 1, 8, 5})})
      .pin(CALL(smoothly(a, {1, 2}, kBilinear, false)), {{{{{0.0, 7.0, 14.0, 21.0}}}}}, {{{{{5.0, 16.0}}}}})
      .does_not_fuse();
  table.add("interpolate", floats())
      .sample(CALL(resized(a, {6, 8}, kNearest)), {reals({2, 3, 3, 4})})
      .keeps_channels_last()
      .pin(CALL(resized(a, {4}, kLinear, false)), {{{{0.0, 4.0}}}}, {{{{0.0, 1.0, 3.0, 4.0}}}})
      .sample(CALL(resized(a, {4, 3}, kNearestExact)), {reals({2, 3, 3, 4})})
      .keeps_channels_last()
      .sample(CALL(resized(a, {5, 7}, kBilinear, false)), {reals({2, 3, 3, 4})})
      .keeps_channels_last()
      .sample(CALL(resized(a, {2, 7}, kBicubic, true)), {reals({2, 3, 3, 4})})
      .keeps_channels_last()
      .sample(CALL(resized(a, {2, 3}, kArea)), {reals({2, 3, 3, 4})})
      .keeps_channels_last()
      .sample(CALL(resized(a, {7}, kLinear, true)), {reals({2, 3, 4})})
      .rejects(CALL(resized(a, {2}, kNearest)), {reals({1, 1, 2, 2})})
      .does_not_fuse();
  table.add("pad", floats())
      .sample(CALL(pad(a, {1, 2, 2, 0}, "reflect")), {reals({2, 3, 3, 4})})
      .keeps_channels_last()
      .pin(CALL(pad(a, {1, 2}, "reflect")), {{{1.0, 2.0, 3.0}}}, {{{2.0, 1.0, 2.0, 3.0, 2.0, 1.0}}})
      .also_on({reals({3, 3, 4})})
      .sample(CALL(pad(a, {1, 2, 2, -1}, "replicate")), {reals({2, 3, 3, 4})})
      .keeps_channels_last()
      .sample(CALL(pad(a, {1, 2, 2, 0}, "circular")), {reals({2, 3, 3, 4})})
      .sample(CALL(pad(a, {1, 2, 2, 0}, "constant", 3)), {reals({2, 3, 3, 4})})
      .keeps_channels_last()
      .sample(CALL(pad(a, {1, 2}, "replicate")), {reals({2, 3, 4})})
      .rejects(CALL(pad(a, {3, 0}, "reflect")), {reals({1, 2})})
      .does_not_fuse();
}

}  // namespace

Table layer_rows() {
  Table table;
  add_convolutions(table);
  add_pools(table);
  add_norms(table);
  add_attention(table);
  add_resizing(table);
  return table;
}

}  // namespace weft::op_table
