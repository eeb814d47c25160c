// Convolution against its definition, and what it stores.
#include <regex>

#include "tests/support/fusion.hpp"
#include "tests/support/guard_page_allocator.hpp"
#include "tests/support/random.hpp"
#include "tests/support/reports.hpp"
#include "weft/autocast.hpp"
#include "weft/profiler.hpp"

namespace weft {
namespace {

using support::are_close;
using support::bytes;
using support::data;
using support::in_memory;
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

std::string schedule_of(const Tensors& results) {
  const std::string text = support::saved_text(graph(results));
  return text.substr(text.find("  fusion group: "));
}

// Checks the outputs and both gradients, for operands that are stored in these dtypes and widened by the program, under
// random options. Returns the schedule.
std::string check_against_definition(const Geometry& form, const std::array<ScalarType, 3>& dtypes,
                                     support::Random& random, double chance_to_save_memory = 0.5) {
  const MemoryFormat format = random.one_of({MemoryFormat::Contiguous, MemoryFormat::ChannelsLast});
  const auto stored = [&](IntArrayRef shape, ScalarType dtype) {
    return (randn(shape) * 20).clamp(-127, 127).to(dtype);
  };
  const Tensors operands{
      stored({form.batch, form.groups * form.inputs, form.size[0], form.size[1]}, dtypes[0]).contiguous(format),
      stored({form.groups * form.outputs, form.inputs, form.kernel[0], form.kernel[1]}, dtypes[1]),
      stored({form.batch, form.groups * form.outputs, form.count(0), form.count(1)}, dtypes[2]).contiguous(format)};
  eval(operands);
  const auto record = [&](ScalarType dtype, const auto& convolve) {
    const Tensor x = operands[0].to(dtype).detach().requires_grad_();
    const Tensor w = operands[1].to(dtype).detach().requires_grad_();
    Tensors results{convolve(x, w)};
    for (const Tensor& each : autograd::grad(results, {x, w}, {operands[2].to(dtype)})) results.push_back(each);
    return results;
  };
  const Tensors expected =
      record(kFloat64, [&](const Tensor& x, const Tensor& w) { return by_definition(x, w, form); });
  eval(expected);

  jit::Options options = runtime::current_options();
  options.isa =
      std::min(options.isa,
               random.one_of({kernels::Isa::portable, kernels::Isa::avx2, kernels::Isa::avx512, kernels::Isa::avx512}));
  options.threads = random.one_of<int16_t>({1, 2, 3, 12});
  options.saves_any_memory = random.chance(chance_to_save_memory);
  const support::OptionsGuard guard(options);
  const support::GuardPageAllocator pages(random.one_of({support::GuardedEnd::start, support::GuardedEnd::end}));
  const Tensors results = record(kFloat32, [&](const Tensor& x, const Tensor& w) {
    return conv2d(x, w, {}, form.stride, form.padding, form.dilation, form.groups);
  });
  std::string schedule = schedule_of(results);
  eval(results);
  for (size_t i = 0; i < results.size(); ++i) EXPECT_TRUE(are_close(results[i], expected[i].to(kFloat32))) << i;
  return schedule;
}

TEST_F(Convolution, EveryKernelReadsNarrowOperands) {
  support::Random random(4);
  std::string schedules;
  for (int trial = 0; trial < 120; ++trial) {
    SCOPED_TRACE(trial);
    Geometry form = random_geometry(random);
    if (trial % 4 == 1) {
      form.groups = random.one_of({3, 8, 19});
      form.inputs = form.outputs = 1;
      form.size = {form.size[0] + 20, form.size[1] + 20};
    } else if (trial % 4 == 2) {
      form = {.batch = form.batch,
              .inputs = random.one_of({32, 70}),
              .outputs = random.one_of({35, 64}),
              .size = {random.between(3, 20), random.between(3, 20)},
              .kernel = random.one_of({Pair{3, 3}, Pair{3, 3}, Pair{1, 1}}),
              .stride = {1, 1},
              .padding = form.padding,
              .dilation = {1, 1}};
    }
    const auto dtype = [&] { return random.one_of({kBFloat16, kBFloat16, kFloat16, kInt8, kFloat32}); };
    schedules += check_against_definition(form, {dtype(), dtype(), dtype()}, random);
  }
  for (const char* kernel :
       {"winograd_convolution", "winograd_filter_gradient", "gather_gemm_convolution", "gather_gemm_filter_gradient",
        "depthwise_convolution", "depthwise_filter_gradient", "implicit_gemm_filter_gradient"})
    EXPECT_TRUE(std::regex_search(schedules, std::regex(str(kernel, ".*\n *read bfloat16")))) << kernel;
  EXPECT_TRUE(std::regex_search(schedules, std::regex(R"(read bfloat16 \w+, indirect)")));
}

TEST_F(Convolution, TheImplicitGemmWidensLargeOperandsABlockAtATime) {
  support::Random random(5);
  for (const int64_t groups : {1, 2}) {
    const Geometry form{.batch = 2,
                        .groups = groups,
                        .inputs = 40,
                        .outputs = 5,
                        .size = {41, 130},
                        .kernel = {3, 2},
                        .stride = {2, 3},
                        .padding = {1, 0},
                        .dilation = {1, 2}};
    check_against_definition(form, {kBFloat16, kFloat16, kBFloat16}, random);
  }
  // The implicit GEMM widens large filters too, whichever way they lie.
  for (const auto& [inputs, kernel] : {Pair{600, 1}, Pair{3, 16}}) {
    const Geometry form{.inputs = inputs,
                        .outputs = 200,
                        .size = {60, 50},
                        .kernel = {kernel, kernel},
                        .stride = {2, 2},
                        .dilation = {1, 1}};
    EXPECT_TRUE(std::regex_search(check_against_definition(form, {kBFloat16, kFloat16, kFloat32}, random, 0),
                                  std::regex(R"(indirect.*\n *read float16)")));
  }
}

// Saving memory chooses this method at any size.
TEST_F(Convolution, GatherGemmMatchesTheDefinitionHoweverTheWorkIsCut) {
  support::Random random(6);
  int kernels = 0;
  for (int trial = 0; trial < 24; ++trial) {
    SCOPED_TRACE(trial);
    Geometry form = random_geometry(random);
    form.groups = 1;
    form.inputs = random.one_of({150, 270});
    form.outputs = random.one_of({140, 200});
    // Several blocks of pixels, which run out of slots for their inputs.
    if (trial % 8 == 0) {
      form.size = {70, 50};
      form.kernel = form.stride = {3, 3};
      form.dilation = {1, 1};
    }
    kernels +=
        support::occurrences(check_against_definition(form, {kFloat32, kFloat32, kFloat32}, random, 1), ": gather_");
  }
  EXPECT_GT(kernels, 40);
}

// PyTorch's float32 kernels give these counts too. Multiplying the padding would add NaNs.
TEST_F(Convolution, SmallImagesSkipTheirPadding) {
  const Tensor x = in_memory(rand({8, 256, 7, 7}) + 1).requires_grad_();
  const Tensor w = rand({256, 256, 3, 3}) + 1;
  const Tensor seed = ones({8, 256, 4, 4});
  w[0][0][0][0] = seed[0][1][0][0] = INFINITY;
  eval({w.requires_grad_(), seed});
  const Tensor y = conv2d(x, w, {}, 2, 1);
  const Tensors results{y, autograd::grad({y}, {x}, {ones_like(y)}, true)[0], autograd::grad({y}, {w}, {seed})[0]};
  const Profiler profiler;
  eval(results);
  EXPECT_LT(profiler.profile().all_kernels.flops, 0.75 * 3 * 2 * 8 * 4 * 4 * static_cast<double>(w.numel()));
  for (size_t i = 0; const int64_t infinities : {72, 72, 1024}) {
    EXPECT_FALSE(results[i].isnan().any().item<bool>());
    EXPECT_EQ(results[i++].isinf().sum().item<int64_t>(), infinities);
  }
}

TEST_F(Convolution, LargeFiltersOfSmallImagesAreNeverCopied) {
  for (const ScalarType dtype : {kFloat32, kBFloat16, kFloat16}) {
    for (const auto& [kernel, stride] : {Pair{3, 1}, Pair{3, 2}, Pair{1, 1}, Pair{1, 2}}) {
      SCOPED_TRACE(str(dtype, ", kernel ", kernel, ", stride ", stride));
      const int64_t channels = 1536 / kernel;
      const Tensor w = in_memory((randn({channels, channels, kernel, kernel}) / 64).to(dtype));
      const Tensor x = in_memory(randn({2, channels, 4, 4}).to(dtype)).requires_grad_();
      const Stats cost =
          support::cost_of([&] { eval(with_gradients(conv2d(x, w, {}, stride, kernel / 2).tanh().sum(), {x})); });
      EXPECT_LT(cost.peak_bytes, w.numel() * 2);
    }
  }
}

TEST_F(Convolution, AQuantizedWeightIsNeverDequantized) {
  for (const auto& [kernel, stride] : {Pair{3, 1}, Pair{3, 2}, Pair{1, 1}}) {
    const int64_t channels = 1536 / kernel;
    const Tensor q = in_memory(randint(-127, 128, {channels, channels, kernel, kernel}, kInt8));
    const Tensor x = leaf({2, channels, 4, 4});
    const auto step = [&](const Tensor& scales) {
      return run(
          [&] { return with_gradients(conv2d(x, q * (scales / 999), {}, stride, kernel / 2).square().sum(), {x}); });
    };
    for (const Tensor& scales : {data({channels, 1, 1, 1}), data({channels, 1, 1}), data({})}) {
      SCOPED_TRACE(str("kernel ", kernel, ", stride ", stride, ", scales ", scales.sizes()));
      EXPECT_LT(step(scales).peak_bytes, 2 * bytes(q));
    }
    // These cannot move out.
    step(data({kernel}));
    step(data({channels, channels, 1, 1}));
  }
  const Tensor patches = in_memory(randint(-127, 128, {200, 3, 16, 16}, kInt8));
  const Tensor images = data({2, 3, 64, 48});
  for (const Tensor& scales : {data({200, 1, 1, 1}), data({3, 1, 1})})
    run([&] { return Tensors{conv2d(images, patches * scales, {}, 16)}; });
}

TEST_F(Convolution, AutocastKeepsActivationsIn16Bits) {
  const Tensor x = data({16, 32, 32, 32});
  Tensors filters;
  for (int block = 0; block < 3; ++block)
    filters.insert(filters.end(),
                   {leaf({32, 32, 3, 3}), leaf({32, 1, 3, 3}), leaf({32, 32, 1, 1}), leaf({32, 32, 1, 3})});
  const auto peak = [&](bool is_narrow) {
    const auto loss = [&] {
      const AutocastGuard autocast(kCPU, is_narrow);
      Tensor h = x;
      for (const Tensor& w : filters) {
        h = conv2d(h, w, {}, 1, {w.size(2) / 2, w.size(3) / 2}, 1, 32 / w.size(1));
        h = batch_norm(h, {}, {}, {}, {}, true, 0, 1e-5, false).relu();
      }
      return h.mean();
    };
    return support::cost_of([&] { eval(with_gradients(loss(), filters)); }).peak_bytes;
  };
  EXPECT_LT(peak(true), peak(false) * 2 / 3);
}

TEST_F(Convolution, BatchNormAndReluAreEveryKernelsEpilogue) {
  struct Case {
    const char* kernel;
    std::array<int64_t, 4> filters;
    int64_t stride;
    int64_t side = 32;
  };
  const NoGradGuard no_grad;
  for (const auto& [kernel, filters, stride, side] :
       {Case{"winograd_convolution", {64, 64, 3, 3}, 1}, Case{"gather_gemm_convolution", {64, 64, 5, 5}, 1, 8},
        Case{"depthwise_convolution", {64, 1, 3, 3}, 1}, Case{"matmul", {64, 64, 3, 3}, 2},
        Case{"matmul", {64, 64, 1, 1}, 1}}) {
    SCOPED_TRACE(kernel);
    const Tensor x = in_memory(randn({8, 64, side, side}).contiguous(MemoryFormat::ChannelsLast));
    const Tensor w = support::data(filters);
    const Tensors vectors{data({64}), data({64}), data({64}), data({64}), in_memory(rand({64}))};
    const auto program = [&] {
      const Tensor y = conv2d(x, w, vectors[0], stride, w.size(2) / 2, 1, 64 / w.size(1));
      return Tensors{batch_norm(y, vectors[1], vectors[2], vectors[3], vectors[4], false, 0, 1e-5, false).relu()};
    };
    const std::string schedule = schedule_of(program());
    const size_t start = schedule.find(str(": ", kernel));
    ASSERT_NE(start, std::string::npos) << schedule;
    const std::string group = schedule.substr(start, schedule.find("fusion group", start) - start);
    EXPECT_NE(group.find("add sub mul mul add max"), std::string::npos) << schedule;
    run(program);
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
    const std::string schedule = schedule_of(program());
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

TEST_F(Convolution, NarrowKernelsTakeSizesThatChange) {
  const auto narrow = [](IntArrayRef shape) { return in_memory((randn(shape) / 8).to(kBFloat16)); };
  const Tensors stored{narrow({16, 16, 3, 2}), narrow({16, 1, 3, 3}), narrow({160, 16, 3, 3}), narrow({96, 160, 5, 5})};
  int64_t late_plans = 0;
  for (int64_t batch = 2; batch < 14; ++batch) {
    const Tensor x = narrow({batch, 16, 4, 3 + batch});
    const Stats cost = run([&] {
      Tensors leaves{x.to(kFloat32).requires_grad_()};
      Tensor sum = zeros({});
      for (const Tensor& each : stored) {
        const Tensor w = leaves.emplace_back(each.to(kFloat32).requires_grad_());
        const Tensor images = w.size(1) == 160 ? leaves[0].repeat({1, 10, 1, 1}) : leaves[0];
        sum = sum + conv2d(images, w, {}, 1, w.size(2) / 2, 1, images.size(1) / w.size(1)).square().mean();
      }
      return with_gradients(sum, leaves);
    });
    if (batch >= 10) late_plans += cost.plans_built;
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
