// Volumes, pools with indices, patches and resampling.
#include "tests/ops/row.hpp"

namespace weft::op_table {
namespace {

// libtorch reads outside the image at a point that is NaN or vast, unless the padding is zeros.
Tensor bounded(const Tensor& grid) { return grid.nan_to_num().clamp(-7, 7); }

void add_volumes(Table& table) {
  table.add("conv3d", floats())
      .sample(CALL(conv3d(a, b, c, 1, 1)), {reals({2, 2, 3, 4, 3}), reals({3, 2, 3, 3, 3}), reals({3})})
      .pin(CALL(conv3d(a, b)), {{{{{1.0}}, {{2.0}}, {{3.0}}}}, {{{{{1.0}}, {{10.0}}}}}}, {{{{{21.0}}, {{32.0}}}}})
      .sample(CALL(conv3d(a, b, {}, {2, 1, 2}, IntArrayRef{1, 0, 1}, {2, 1, 1}, 2)),
              {reals({4, 5, 3, 3}), reals({2, 2, 2, 2, 2})})
      .sample(CALL(conv3d(a, b, {}, 1, "same")), {reals({2, 2, 3, 3, 3}), reals({2, 2, 2, 1, 2})})
      .rejects(CALL(conv3d(a, b)), {reals({1, 2, 2, 2, 2}), reals({1, 3, 1, 1, 1})})
      .rejects(CALL(conv3d(a, b)), {reals({1, 1, 2, 2, 2}), reals({1, 1, 3, 1, 1})})
      .fuses(7, 28);
  table.add("conv_transpose3d", floats())
      .sample(CALL(conv_transpose3d(a, b, c, 2, 1, 1, 2)), {reals({2, 2, 2, 3, 2}), reals({2, 2, 3, 2, 3}), reals({4})})
      .pin(CALL(conv_transpose3d(a, b)), {{{{{1.0}}, {{2.0}}}}, {{{{{1.0}}, {{10.0}}}}}},
           {{{{{1.0}}, {{12.0}}, {{20.0}}}}})
      .rejects(CALL(conv_transpose3d(a, b, {}, 1, 0, 1)), {reals({1, 1, 2, 2, 2}), reals({1, 1, 1, 1, 1})})
      .fuses(8, 63);
  table.add("max_pool3d", floats())
      .sample(CALL(max_pool3d(a, {3, 2, 2}, 2, {1, 0, 1})), {reals({2, 2, 5, 4, 3})})
      .pin(CALL(max_pool3d(arange(8.0).view({1, 2, 2, 2}), 2)), {}, {{{{{7.0}}}}})
      .rejects(CALL(max_pool3d(a, 3)), {reals({1, 2, 3, 3})})
      .fuses(2, 20);
  table.add("avg_pool3d", floats())
      .sample(CALL(avg_pool3d(a, 3, 2, 1, true, false)), {reals({2, 2, 5, 4, 3})})
      .pin(CALL(avg_pool3d(arange(8.0).view({1, 2, 2, 2}), 2, 2, 0, false, true, 4)), {}, {{{{{7.0}}}}})
      .fuses(3, 30);
  table.add("adaptive_avg_pool3d", floats())
      .sample(CALL(adaptive_avg_pool3d(a, {2, 3, 2})), {reals({2, 2, 5, 4, 4})})
      .pin(CALL(adaptive_avg_pool3d(arange(8.0).view({1, 2, 2, 2}), {2, 1, 1})), {}, {{{{{1.5}}, {{5.5}}}}})
      .fuses(1, 28);
  table.add("instance_norm", floats())
      .sample(CALL(instance_norm(a, b, c, {}, {}, true, 0.1, 1e-5, false)), {reals({2, 3, 7}), reals({3}), reals({3})})
      .pin(CALL(instance_norm(a, {}, {}, {}, {}, true, 0.1, 0, false)), {{{{1.0, 3.0}, {8.0, 0.0}}}},
           {{{{-1.0, 1.0}, {1.0, -1.0}}}})
      .rejects(CALL(instance_norm(a, b, {}, {}, {}, true, 0.1, 0, false)), {reals({1, 2, 3}), reals({3})})
      .fuses(3, 12);
}

void add_pools_with_indices(Table& table) {
  table.add("max_pool2d_with_indices", floats())
      .sample(CALL(max_pool2d_with_indices(a, 2)), {reals({2, 3, 4, 6})})
      .gives({{{{1.0, 5.0, kNan, 0.0}, {5.0, 2.0, kNan, 9.0}}}}, {{{{5.0, kNan}}}, {{{1, 6}}}})
      .sample(CALL(max_pool2d_with_indices(a, 3, 2, 1, 1, true)), {reals({2, 6, 5})})
      .sample(CALL(max_pool1d_with_indices(a, 2, 1, 0, 2)), {reals({2, 2, 7})})
      .sample(CALL(max_pool3d_with_indices(a, 2, 1)), {reals({1, 2, 3, 3, 4})})
      .fuses(4, 14);
  table.add("adaptive_max_pool2d", floats())
      .sample(CALL(adaptive_max_pool2d(a, {2, 3})), {reals({2, 3, 4, 7})})
      .sample(CALL(adaptive_max_pool1d(a, 2)), {reals({2, 2, 5})})
      .gives({{{1.0, 2.0, 3.0, 0.0, 1.0}}}, {{{3.0, 3.0}}, {{2, 2}}})
      .sample(CALL(adaptive_max_pool3d(a, {1, 2, 3})), {reals({2, 3, 3, 2})})
      .fuses(5, 16);
  table.add("fractional_max_pool2d", floats())
      .sample(CALL(fractional_max_pool2d(a, {2, 3}, {3, 4}, arange(8, a.options()).view({2, 2, 2}) / 8)),
              {reals({2, 2, 6, 9})})
      .pin(CALL(fractional_max_pool2d(a, {1, 2}, {1, 2}, zeros({1, 1, 2}))), {{{{1.0, 2.0, 9.0, 4.0, 3.0}}}},
           {{{{2.0, 4.0}}}, {{{1, 3}}}})
      .sample(CALL(fractional_max_pool3d(a, {2, 2, 2}, {3, 2, 3}, arange(6, a.options()).view({1, 2, 3}) / 8)),
              {reals({1, 2, 7, 4, 6})})
      .rejects(CALL(fractional_max_pool2d(a, {2, 2}, {3, 3}, b)), {reals({1, 1, 3, 3}), reals({1, 1, 2})})
      .fuses(4, 24);
  table.add("max_unpool2d", floats())
      .sample(CALL(max_unpool2d(a, (arange(4).view({2, 2}) * 3).expand_as(a), {3, 4})), {reals({2, 3, 2, 2})})
      .pin(CALL(max_unpool2d(a, b, {2, 2})), {{{{5.0}}}, {{{2}}}}, {{{{0.0, 0.0}, {5.0, 0.0}}}})
      .sample(CALL(max_unpool3d(a, arange(2).expand_as(a), {2, 1, 2}, {2, 1, 1}, {0, 0, 0})), {reals({1, 2, 1, 1, 2})})
      .rejects(CALL(max_unpool2d(a, b + 4, {2, 2})), {reals({1, 1, 1}), places({1, 1, 1}, 2)})
      .fuses(3, 8)
      .on_a_gpu(4);
}

void add_patches(Table& table) {
  table.add("pixel_shuffle", ordered())
      .sample(CALL(pixel_shuffle(a, 2)), {reals({2, 8, 3, 2})})
      .keeps_channels_last()
      .gives({{{{1}}, {{2}}, {{3}}, {{4}}}}, {{{{1, 2}, {3, 4}}}})
      .sample(CALL(pixel_unshuffle(a, 2)), {reals({2, 3, 2, 4})})
      .gives({{{{1, 2}, {3, 4}}}}, {{{{1}}, {{2}}, {{3}}, {{4}}}})
      .rejects(CALL(pixel_shuffle(a, 2)), {reals({3, 1, 1})})
      .fuses(1, 5);
  table.add("channel_shuffle", floats())
      .sample(CALL(channel_shuffle(a, 2)), {reals({2, 6, 3, 2})})
      .gives({{{{1}, {2}, {3}, {4}}}}, {{{{1}, {3}, {2}, {4}}}})
      .fuses(5, 5);
  table.add("im2col", floats())
      .sample(CALL(im2col(a, {2, 3}, {2, 1}, {1, 1}, {1, 2})), {reals({2, 2, 4, 5})})
      .pin(CALL(im2col(a, {1, 2}, {1, 1}, {0, 0}, {1, 1})), {{{{1.0, 2.0, 3.0}}}}, {{{1.0, 2.0}, {2.0, 3.0}}})
      .rejects(CALL(im2col(a, {3, 3}, {1, 1}, {0, 0}, {1, 1})), {reals({1, 2, 2})})
      .fuses(1, 17);
  table.add("col2im", floats())
      .sample(CALL(col2im(a, {4, 5}, {2, 3}, {2, 1}, {1, 1}, {1, 2})), {reals({2, 12, 12})})
      .pin(CALL(col2im(a, {1, 3}, {1, 2}, {1, 1}, {0, 0}, {1, 1})), {{{1.0, 2.0}, {10.0, 20.0}}},
           {{{{1.0, 12.0, 20.0}}}})
      .rejects(CALL(col2im(a, {2, 2}, {1, 1}, {1, 1}, {0, 0}, {1, 1})), {reals({1, 3})})
      .fuses(1, 14);
  table.add("reflection_pad2d", floats())
      .sample(CALL(reflection_pad2d(a, {1, 2, 1, 0})), {reals({2, 2, 3, 4})})
      .sample(CALL(replication_pad1d(a, {2, 1})), {reals({2, 3})})
      .gives({{{1.0, 2.0}}}, {{{1.0, 1.0, 1.0, 2.0, 2.0}}})
      .rejects(CALL(reflection_pad2d(a, {1, 1})), {reals({1, 3, 3})})
      .fuses(1, 15);
}

void add_resampling(Table& table) {
  table.add("grid_sampler", wide_floats())
      .sample(CALL(grid_sampler(a, b, 0, 0, false)), {reals({2, 3, 4, 5}), reals({2, 3, 4, 2}, -1.5, 1.5)})
      .pin(CALL(grid_sampler(a, b, 0, 0, true)), {{{{{1.0, 3.0}}}}, {{{{0.0, 0.0}, {2.0, 0.0}}}}}, {{{{{2.0, 1.5}}}}})
      .sample(CALL(grid_sampler(a, bounded(b), 0, 1, true)), {reals({2, 2, 4, 5}), reals({2, 3, 4, 2}, -1.5, 1.5)})
      .sample(CALL(grid_sampler(a, bounded(b), 0, 2, false)), {reals({2, 2, 4, 5}), reals({2, 3, 4, 2}, -1.5, 1.5)})
      .sample(CALL(grid_sampler(a, bounded(b), 1, 2, true)), {reals({2, 2, 4, 5}), reals({2, 3, 4, 2}, -1.5, 1.5)})
      .sample(CALL(grid_sampler(a, bounded(b), 2, 0, false)), {reals({2, 2, 4, 5}), reals({2, 3, 4, 2}, -1.5, 1.5)})
      .sample(CALL(grid_sampler(a, bounded(b), 2, 2, true)), {reals({2, 2, 4, 5}), reals({2, 3, 4, 2}, -1.5, 1.5)})
      .sample(CALL(grid_sampler(a, bounded(b), 0, 1, false)),
              {reals({1, 2, 3, 2, 4}), reals({1, 2, 2, 3, 3}, -1.5, 1.5)})
      .rejects(CALL(grid_sampler(a, b, 0, 0, false)), {reals({1, 1, 2, 2}), reals({1, 2, 2, 3})})
      .fuses(5, 20);
  table.add("affine_grid_generator", floats())
      .sample(CALL(affine_grid_generator(a, {2, 1, 3, 4}, false)), {reals({2, 2, 3})})
      .pin(CALL(affine_grid_generator(a, {1, 1, 1, 2}, true)), {{{{2.0, 0.0, 1.0}, {0.0, 1.0, 5.0}}}},
           {{{{{-1.0, 5.0}, {3.0, 5.0}}}}})
      .sample(CALL(affine_grid_generator(a, {1, 1, 2, 3, 2}, true)), {reals({1, 3, 4})})
      .fuses(3, 9);
  table.add("upsample_nearest2d", floats())
      .sample(CALL(upsample_nearest2d(a, {6, 7})), {reals({2, 2, 3, 4})})
      .sample(CALL(upsample_nearest1d(a, nullopt, std::vector{2.0})), {reals({1, 2, 3})})
      .gives({{{{1.0, 2.0}}}}, {{{{1.0, 1.0, 2.0, 2.0}}}})
      .rejects(CALL(upsample_nearest2d(a, {2, 2})), {reals({1, 1, 2})})
      .fuses(3, 7)
      .on_a_gpu(5);
  table.add("upsample_bilinear2d", floats())
      .sample(CALL(upsample_bilinear2d(a, {5, 7}, false)), {reals({2, 2, 3, 4})})
      .pin(CALL(upsample_linear1d(a, 3, true)), {{{{1.0, 2.0}}}}, {{{{1.0, 1.5, 2.0}}}})
      .sample(CALL(upsample_bicubic2d(a, {5, 3}, true)), {reals({1, 2, 3, 4})})
      .sample(CALL(upsample_trilinear3d(a, {3, 3, 5}, false)), {reals({1, 1, 2, 2, 3})})
      .fuses(6, 13)
      .on_a_gpu(15);
}

}  // namespace

Table vision_rows() {
  Table table;
  add_volumes(table);
  add_pools_with_indices(table);
  add_patches(table);
  add_resampling(table);
  return table;
}

}  // namespace weft::op_table
