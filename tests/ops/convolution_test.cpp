// Convolution against its definition, and what it stores.
#include <regex>

#include "tests/support/fusion.hpp"
#include "tests/support/random.hpp"
#include "tests/support/reports.hpp"

namespace weft {
namespace {

using support::are_close;
using support::bytes;
using support::data;
using support::leaf;
using support::Tensors;
using support::with_gradients;

using Pair = std::array<int64_t, 2>;

struct Geometry {
  int64_t batch = 1, groups = 1, inputs = 1, outputs = 1;  // The last two are for each group.
  Pair size{}, kernel{}, stride{}, padding{}, dilation{};

  int64_t room(int axis) const { return size[axis] + 2 * padding[axis] - dilation[axis] * (kernel[axis] - 1) - 1; }
  int64_t count(int axis) const { return room(axis) / stride[axis] + 1; }
};

Geometry random_geometry(support::Random& random) {
  Geometry form{.batch = random.between(1, 4), .groups = random.one_of({1, 1, 1, 2, 5})};
  form.inputs = random.one_of({1, 2, 5, 17, 40});
  form.outputs = random.one_of({1, 3, 16, 70});
  for (const int axis : {0, 1}) {
    form.kernel[axis] = random.between(1, 4);
    form.stride[axis] = random.one_of({1, 1, 2, 3, 5});
    form.padding[axis] = random.one_of({0, 1, 4});
    form.dilation[axis] = random.one_of({1, 1, 2, 3});
    form.size[axis] = random.between(1, 14);
    if (form.room(axis) < 0) form.size[axis] -= form.room(axis);
  }
  return form;
}

// A sum over the kernel offsets, using no im2col view.
Tensor by_definition(const Tensor& x, const Tensor& w, const Geometry& form) {
  const Tensor padded = constant_pad_nd(x, {form.padding[1], form.padding[1], form.padding[0], form.padding[0]});
  const auto under_tap = [&](const Tensor& images, int axis, int64_t tap) {
    return images.slice(2 + axis, tap * form.dilation[axis], nullopt, form.stride[axis])
        .narrow(2 + axis, 0, form.count(axis));
  };
  Tensor sum = zeros({});
  for (int64_t row = 0; row < form.kernel[0]; ++row) {
    for (int64_t column = 0; column < form.kernel[1]; ++column) {
      const Tensor pixels = under_tap(under_tap(padded, 0, row), 1, column).unflatten(1, {form.groups, -1});
      const Tensor weights = w.select(3, column).select(2, row).unflatten(0, {form.groups, -1});
      sum = sum + einsum("ngihw,goi->ngohw", {pixels, weights}).flatten(1, 2);
    }
  }
  return sum;
}

class Convolution : public support::FusionTest {};

TEST_F(Convolution, ItAndItsTransposeMatchTheDefinitionInRandomGeometries) {
  support::Random random(1);
  for (int trial = 0; trial < 60; ++trial) {
    const Geometry form = random_geometry(random);
    SCOPED_TRACE(trial);
    const Tensor x = leaf({form.batch, form.groups * form.inputs, form.size[0], form.size[1]});
    const Tensor w = leaf({form.groups * form.outputs, form.inputs, form.kernel[0], form.kernel[1]});
    const Tensor seed = leaf({form.batch, w.size(0), form.count(0), form.count(1)});
    Tensors expected{by_definition(x, w, form)};
    for (const Tensor& each : autograd::grad(expected, {x, w}, {seed})) expected.push_back(each);
    eval(expected);

    jit::Options options = runtime::current_options();
    if (trial % 3 == 1) options.disable(static_cast<jit::Pass>(random.below(std::ssize(jit::kPassNames))));
    options.isa =
        std::min(options.isa, random.one_of({kernels::Isa::portable, kernels::Isa::avx2, kernels::Isa::avx512}));
    const support::OptionsGuard guard(options);
    const Tensor y = conv2d(x, w, {}, form.stride, form.padding, form.dilation, form.groups);
    const Tensors gradients = autograd::grad({y}, {x, w}, {seed});
    eval({y, gradients[0], gradients[1]});
    EXPECT_TRUE(are_close(y, expected[0]));
    EXPECT_TRUE(are_close(gradients[0], expected[1]));
    EXPECT_TRUE(are_close(gradients[1], expected[2]));

    const Pair spare{form.room(0) % form.stride[0], form.room(1) % form.stride[1]};
    const Tensor back = conv_transpose2d(seed, w, {}, form.stride, form.padding, spare, form.groups, form.dilation);
    EXPECT_TRUE(are_close(back, expected[1]));
    const Tensors of_back = autograd::grad({back}, {seed, w}, {x});
    EXPECT_TRUE(are_close(of_back[0], expected[0]));
    EXPECT_TRUE(are_close(of_back[1], expected[2]));
  }
}

TEST_F(Convolution, TheDepthwiseKernelMatchesTheDefinitionInEitherMemoryFormat) {
  support::Random random(2);
  for (int trial = 0; trial < 120; ++trial) {
    Geometry form = random_geometry(random);
    form.inputs = form.outputs = 1;
    form.groups = random.one_of({2, 3, 8, 19, 32});
    for (const int axis : {0, 1}) {
      // The kernel has paths of its own for the usual windows, and for rows that fill its tiles.
      if (random.chance(0.7)) form.kernel[axis] = random.one_of({3, 5, 7});
      if (random.chance(0.5)) form.stride[axis] = form.dilation[axis] = 1;
      form.size[axis] = random.between(1, 34);
      if (form.room(axis) < 0) form.size[axis] -= form.room(axis);
    }
    SCOPED_TRACE(trial);
    const auto stored = [&](IntArrayRef shape, MemoryFormat format) {
      const Tensor values = data(shape).to(trial % 4 == 0 ? kFloat64 : kFloat32).contiguous(format);
      eval({values});
      return values.requires_grad_();
    };
    const MemoryFormat format = random.one_of({MemoryFormat::Contiguous, MemoryFormat::ChannelsLast});
    const Tensor x = stored({form.batch, form.groups, form.size[0], form.size[1]}, format);
    const Tensor w = stored({form.groups, 1, form.kernel[0], form.kernel[1]}, MemoryFormat::Contiguous);
    const Tensor seed = stored({form.batch, form.groups, form.count(0), form.count(1)}, format);
    Tensors expected{by_definition(x, w, form)};
    for (const Tensor& each : autograd::grad(expected, {x, w}, {seed})) expected.push_back(each);
    eval(expected);

    jit::Options options = runtime::current_options();
    options.isa =
        std::min(options.isa, random.one_of({kernels::Isa::portable, kernels::Isa::avx2, kernels::Isa::avx512}));
    options.threads = random.one_of<int16_t>({1, 3});
    const support::OptionsGuard guard(options);
    Tensors results{conv2d(x, w, {}, form.stride, form.padding, form.dilation, form.groups)};
    for (const Tensor& each : autograd::grad(results, {x, w}, {seed})) results.push_back(each);
    eval(results);
    for (size_t i = 0; i < results.size(); ++i) EXPECT_TRUE(are_close(results[i], expected[i])) << "result " << i;
  }
}

TEST_F(Convolution, OneByOneDoesNotTransposeStoredImages) {
  const Tensor x = leaf({3, 24, 20, 15});
  const Tensor w = leaf({40, 24, 1, 1});
  const Tensor bias = leaf({40});
  const Tensor seed = data({3, 40, 20, 15});
  const auto forward = [&] { return Tensors{conv2d(x, w, bias)}; };
  EXPECT_LT(run(forward).kernels_launched, run_without(jit::Pass::kernels, forward).kernels_launched);
  run([&] { return autograd::grad({conv2d(x, w, bias)}, {x, w, bias}, {seed}); });
}

TEST_F(Convolution, NeverStoresItsWindows) {
  const Tensor x = leaf({1, 16, 96, 96});
  const Tensor w = leaf({16, 16, 5, 5});
  const auto program = [&] { return with_gradients(conv2d(x, w, {}, 1, 2).relu().square().mean(), {x, w}); };
  const Stats cost = run(program);
  EXPECT_LT(cost.peak_bytes, 8 * bytes(x));
  EXPECT_LE(cost.kernels_launched, 6);
  EXPECT_GT(run_without(jit::Pass::windows, program).peak_bytes, 25 * bytes(x));
}

Tensor dense_block(const Tensor& x, const Tensors& filters) {
  Tensors maps{max_pool2d(conv2d(x, filters[0], {}, 1, 1), 2)};
  for (size_t i = 1; i < filters.size(); ++i)
    maps.push_back(conv2d(batch_norm(cat(maps, 1), {}, {}, {}, {}, true, 0, 1e-5, false).relu(), filters[i], {}, 1, 1));
  return cat(maps, 1).square().mean();
}

TEST_F(Convolution, KeepsChannelsLastBetweenLayers) {
  const Tensor x = data({4, 1, 12, 12});
  const Tensors filters{leaf({16, 1, 3, 3}), leaf({16, 16, 3, 3}), leaf({16, 32, 3, 3})};
  const auto program = [&] { return with_gradients(dense_block(x, filters), filters); };
  EXPECT_LE(run(program).kernels_launched, 24);
  run_without(jit::Pass::layout, program);

  // A step of 6 × 6 from one channel to the next is the mark of a map with its channels first.
  const auto marks_in_schedule = [&] {
    const std::string text = support::saved_text(graph(program()));
    const std::string schedule = text.substr(text.find("  fusion group: "));
    const std::regex mark(R"(strides \[[^\]]*\b36\b)");
    return std::distance(std::sregex_iterator(schedule.begin(), schedule.end(), mark), std::sregex_iterator());
  };
  EXPECT_EQ(marks_in_schedule(), 0);
  jit::Options options = runtime::current_options();
  options.disable(jit::Pass::layout);
  const support::OptionsGuard guard(options);
  EXPECT_GT(marks_in_schedule(), 0);
}

TEST_F(Convolution, ChangingBatchSizesShareAPlan) {
  const Tensors filters{leaf({8, 1, 3, 3}), leaf({8, 8, 3, 3})};
  int64_t late_plans = 0;
  for (int64_t batch = 2; batch < 14; ++batch) {
    const Tensor x = data({batch, 1, 8, 8});
    const Stats cost = run([&] { return with_gradients(dense_block(x, filters), filters); });
    if (batch >= 9) late_plans += cost.plans_built;
  }
  EXPECT_EQ(late_plans, 0);
}

TEST_F(Convolution, TakesABatchWhoseSizeDependsOnValues) {
  const Tensor x = leaf({9, 4, 6, 6});
  const Tensor w = leaf({5, 4, 3, 3});
  for (const double threshold : {0.0, -99.0, 99.0}) {
    run([&] {
      const Tensor chosen = x.index({x.sum({1, 2, 3}) > threshold});
      return with_gradients(max_pool2d(conv2d(chosen, w, {}, 1, 1), 2).square().sum(), {x, w});
    });
  }
}

TEST_F(Convolution, MaxPoolGivesATiesGradientToTheFirst) {
  const Tensor x = tensor({{{0.0, 1.0}, {1.0, 1.0}}}).requires_grad_();
  max_pool2d(x, 2).sum().backward();
  EXPECT_TRUE(x.grad().equal(tensor({{{0.0, 1.0}, {0.0, 0.0}}})));
}

}  // namespace
}  // namespace weft
