#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <vector>

#include "tests/support/elements.hpp"
#include "weft/core.hpp"

namespace weft {
namespace {

using autograd::AutogradContext;
using autograd::Function;
using autograd::variable_list;
using support::elements;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

Tensor leaf() { return tensor({1.0, 2.0}).requires_grad_(); }

struct Cube : Function<Cube> {
  static Tensor forward(AutogradContext* context, const Tensor& x) {
    context->save_for_backward({x});
    return x * x * x;
  }
  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    return {gradients[0] * 3 * context->get_saved_variables()[0].square()};
  }
};

// Its gradient reads its own result.
struct Reciprocal : Function<Reciprocal> {
  static Tensor forward(AutogradContext* context, const Tensor& x) {
    Tensor result = 1 / x;
    context->save_for_backward({result});
    return result;
  }
  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    return {-gradients[0] * context->get_saved_variables()[0].square()};
  }
};

struct Affine : Function<Affine> {
  static Tensor forward(AutogradContext* context, double scale, const Tensor& x, const optional<Tensor>& bias) {
    context->saved_data["scale"] = scale;
    context->saved_data["has_bias"] = bias.has_value();
    return bias ? x * scale + *bias : x * scale;
  }
  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    const bool needs_bias = context->saved_data["has_bias"].toBool() && context->needs_input_grad(1);
    return {Tensor(), gradients[0] * context->saved_data["scale"].toDouble(), needs_bias ? gradients[0] : Tensor()};
  }
};

// Each test supplies the two halves.
struct Scripted : Function<Scripted> {
  using Half = std::function<variable_list(AutogradContext*, const variable_list&)>;
  static inline Half on_backward;

  static variable_list forward(AutogradContext* context, TensorList inputs, const Half& on_forward) {
    return on_forward(context, inputs.vec());
  }
  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    return on_backward(context, gradients);
  }
  static variable_list run(const variable_list& inputs, const Half& on_forward, Half backward) {
    on_backward = std::move(backward);
    return apply(TensorList(inputs), on_forward);
  }
};

variable_list pass_on(AutogradContext* /*context*/, const variable_list& inputs) { return inputs; }

Scripted::Half returning(const variable_list& gradients) {
  return [gradients](AutogradContext*, const variable_list&) { return gradients; };
}

class CustomFunction : public testing::TestWithParam<Mode> {
  ModeGuard mode_{GetParam()};

  void TearDown() override { Scripted::on_backward = nullptr; }
};

INSTANTIATE_TEST_SUITE_P(, CustomFunction, testing::Values(Mode::fused, Mode::eager));

TEST_P(CustomFunction, HasHigherDerivativesThroughSavedInputsAndOutputs) {
  const Tensor x = leaf();
  const auto derivative = [&](const Tensor& y) { return autograd::grad({y.sum()}, {x}, {}, true, true)[0]; };
  EXPECT_THAT(elements(derivative(Cube::apply(x))), ElementsAre(3, 12));
  EXPECT_THAT(elements(derivative(derivative(Cube::apply(x)))), ElementsAre(6, 12));
  EXPECT_THAT(elements(derivative(derivative(Reciprocal::apply(x)))), ElementsAre(2, 0.25));
  EXPECT_THAT(elements(derivative(derivative(derivative(Reciprocal::apply(x))))), ElementsAre(-6, -0.375));
  EXPECT_THAT(Cube::apply(x).grad_fn()->name(), HasSubstr("Cube"));
}

TEST_P(CustomFunction, TakesAnyMixOfArguments) {
  const Tensor x = leaf();
  const Tensor bias = ones({1}, kFloat64).requires_grad_();
  (Affine::apply(2.0, x, optional<Tensor>(bias)) + Affine::apply(3.0, x, nullopt)).sum().backward();
  EXPECT_THAT(elements(x.grad()), ElementsAre(5, 5));
  EXPECT_THAT(elements(bias.grad()), ElementsAre(2));
  EXPECT_EQ(x.grad().dtype(), kFloat32);
}

TEST_P(CustomFunction, UsesSavedTensorsAsTheyWere) {
  const Tensor x = leaf();
  const Tensor input = x * 1;
  const Tensor cube = Cube::apply(input);
  const Tensor reciprocal = Reciprocal::apply(input);
  const Tensor loss = (cube + reciprocal).sum();
  input.mul_(10);
  reciprocal.zero_();
  loss.backward();
  EXPECT_THAT(elements(x.grad()), ElementsAre(2, 11.75));
}

TEST_P(CustomFunction, FreesSavedTensorsUnlessTheGraphIsRetained) {
  const Tensor loss = Cube::apply(leaf()).sum();
  loss.backward({}, true);
  loss.backward();
  EXPECT_THAT([&] { loss.backward(); }, ThrowsMessage<Error>(HasSubstr("retain_graph")));
}

TEST_P(CustomFunction, GivesUnusedOutputsZerosOrNothing) {
  for (const bool materializes : {true, false}) {
    variable_list seen;
    const auto forward = [&](AutogradContext* context, const variable_list& in) {
      context->set_materialize_grads(materializes);
      variable_list outputs{in[0] * 2, in[0] * 3, in[0] * 4, in[0].argmax(), Tensor()};
      context->mark_non_differentiable({outputs[2]});
      return outputs;
    };
    const auto outputs = Scripted::run({leaf()}, forward, [&](AutogradContext*, const variable_list& gradients) {
      seen = gradients;
      return variable_list(2);
    });
    EXPECT_TRUE(outputs[0].requires_grad());
    EXPECT_FALSE(outputs[2].requires_grad() || outputs[3].requires_grad() || outputs[4].defined());
    outputs[1].sum().backward();
    ASSERT_EQ(seen.size(), 5);
    EXPECT_THAT(elements(seen[1]), ElementsAre(1, 1));
    ASSERT_EQ(seen[0].defined(), materializes);
    if (materializes) {
      EXPECT_THAT(elements(seen[0]), ElementsAre(0, 0));
    }
  }
}

TEST_P(CustomFunction, IsToldWhichGradientsThisPassNeeds) {
  const Tensor x = leaf();
  std::vector<bool> needs;
  const auto outputs =
      Scripted::run({leaf(), x, ones({2})}, pass_on, [&](AutogradContext* context, const variable_list& gradients) {
        for (size_t input = 0; input < 3; ++input) needs.push_back(context->needs_input_grad(input));
        EXPECT_THROW(context->needs_input_grad(3), Error);
        return variable_list{Tensor(), -gradients[1], Tensor(), Tensor()};
      });
  EXPECT_THAT(elements(autograd::grad({outputs[1].sum()}, {x})[0]), ElementsAre(-1, -1));
  EXPECT_THAT(needs, ElementsAre(false, true, false));
  EXPECT_TRUE(x.is_leaf());
}

TEST_P(CustomFunction, MayGiveAnInputNoGradient) {
  const Tensor x = leaf();
  Scripted::run({x.exp()}, pass_on, returning(variable_list(2)))[0].sum().backward();
  EXPECT_FALSE(x.grad().defined());
}

TEST_P(CustomFunction, ExplainsWrongGradients) {
  const auto backward_with = [](const variable_list& gradients) {
    return [=] { Scripted::run({leaf()}, pass_on, returning(gradients))[0].sum().backward(); };
  };
  EXPECT_THAT(backward_with({ones({2})}), ThrowsMessage<Error>(HasSubstr("returned 1 gradients for 2 arguments")));
  EXPECT_THAT(backward_with({ones({3}), Tensor()}), ThrowsMessage<Error>(HasSubstr("has shape [3]")));
  EXPECT_THAT(backward_with({ones({2}, kInt64), Tensor()}), ThrowsMessage<Error>(HasSubstr("is int64")));
  EXPECT_THAT(backward_with({ones({2}), ones({2})}), ThrowsMessage<Error>(HasSubstr("not a tensor")));
}

TEST_P(CustomFunction, MayChangeAnInputInPlace) {
  const auto forward = [](AutogradContext* context, const variable_list& in) {
    in[0].mul_(2);
    context->mark_dirty(in);
    return in;
  };
  const auto backward = [](AutogradContext*, const variable_list& out) { return variable_list{out[0] * 2, Tensor()}; };
  const Tensor x = leaf();
  const Tensor base = x * 1;
  Scripted::run({base[1]}, forward, backward);
  base.sum().backward();
  EXPECT_THAT(elements(base), ElementsAre(1, 4));
  EXPECT_THAT(elements(x.grad()), ElementsAre(1, 2));
  EXPECT_THROW(Scripted::run({x}, forward, backward), Error);
}

TEST_P(CustomFunction, MayRunABackwardPassOfItsOwn) {
  const Tensor weight = leaf();
  const Tensor x = leaf();
  const auto forward = [&](AutogradContext* context, const variable_list& in) {
    context->save_for_backward(in);
    return variable_list{in[0].square() * weight};
  };
  const auto recompute = [&](AutogradContext* context, const variable_list& gradients) {
    const AutoGradMode grad_mode(true);
    const Tensor input = context->get_saved_variables()[0].detach().requires_grad_();
    (input.square() * weight).backward(gradients[0]);
    return variable_list{input.grad(), Tensor()};
  };
  Scripted::run({x}, forward, recompute)[0].sum().backward();
  EXPECT_THAT(elements(x.grad()), ElementsAre(2, 8));
  EXPECT_THAT(elements(weight.grad()), ElementsAre(1, 4));
}

TEST_P(CustomFunction, ThatSavesItsOutputDiesWithIt) {
  float memory = 0;
  bool is_freed = false;
  const auto forward = [&](AutogradContext* context, const variable_list& in) {
    context->saved_data["witness"] = from_blob(&memory, {1}, [&](void*) { is_freed = true; });
    variable_list outputs{in[0].exp()};
    context->save_for_backward(outputs);
    return outputs;
  };
  Scripted::run({leaf()}, forward, returning(variable_list(2)))[0].sum().backward({}, true);
  EXPECT_TRUE(is_freed);
}

TEST_P(CustomFunction, RecordsNothingWithoutGrad) {
  const NoGradGuard no_grad;
  EXPECT_FALSE(Scripted::run({leaf()}, pass_on, nullptr)[0].requires_grad());
}

TEST(FusedCustomFunction, JoinsTheKernelRoundIt) {
  const Tensor x = leaf();
  eval({x});
  reset_stats();
  Cube::apply(x + 1).tanh().sum().backward();
  eval({x.grad()});
  EXPECT_EQ(stats().kernels_launched, 1);
}

TEST(FusedCustomFunction, ChainOfAnyLengthIsDestroyed) {
  Tensor y = leaf();
  for (int i = 0; i < 5'000; ++i) y = Reciprocal::apply(y);
  EXPECT_TRUE(y.requires_grad());
}

TEST(IValue, KeepsItsTypeAndRefusesAnother) {
  EXPECT_TRUE(IValue().isNone());
  EXPECT_TRUE(IValue(optional<int>()).isNone());
  EXPECT_EQ(IValue(3).toInt(), 3);
  EXPECT_EQ(IValue("name").toStringRef(), "name");
  EXPECT_EQ(IValue(Scalar(0.5)).toScalar().toDouble(), 0.5);
  EXPECT_THAT(IValue(ones({2, 3}).sizes()).toIntVector(), ElementsAre(2, 3));
  EXPECT_THAT([] { IValue(3).toDouble(); }, ThrowsMessage<Error>(HasSubstr("toDouble: the IValue holds an integer")));
}

}  // namespace
}  // namespace weft
