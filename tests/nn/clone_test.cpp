// Deep copies of modules.
#include "tests/nn/values.hpp"

namespace weft::test {
namespace {

struct CloneableNetImpl : nn::Cloneable<CloneableNetImpl> {
  CloneableNetImpl() { CloneableNetImpl::reset(); }

  void reset() override {
    layers = register_module(
        "layers",
        nn::Sequential({{"conv", nn::Conv1d(2, 3, 2)}, {"norm", nn::BatchNorm1d(3)}, {"slope", nn::PReLU()}}));
    head = register_module("head", nn::LSTM(3, 2));
    scale = register_buffer("scale", ones({1}));
  }
  Tensor forward(const Tensor& x) { return std::get<0>(head(layers(x))) * scale; }

  nn::Sequential layers{nullptr};
  nn::LSTM head{nullptr};
  Tensor scale;
};
WEFT_MODULE(CloneableNet);

// The copy has the same names and values, and changing it leaves the source alone.
void expect_deep_copy(const nn::Module& source) {
  const std::shared_ptr<nn::Module> copy = source.clone();
  EXPECT_EQ(str(*copy), str(source));
  const NoGradGuard no_grad;
  for (const auto list : {&nn::Module::named_parameters, &nn::Module::named_buffers}) {
    const auto own = (source.*list)(true);
    const auto copied = ((*copy).*list)(true);
    ASSERT_EQ(copied.keys(), own.keys());
    for (const auto& item : copied) {
      EXPECT_TRUE(item->equal(own[item.key()])) << item.key();
      item->add_(1);
      EXPECT_FALSE(item->equal(own[item.key()])) << item.key();
    }
  }
}

TEST(Clone, ACopyComputesWithItsOwnTensors) {
  CloneableNet net;
  const Tensor x = randn({4, 2, 4});
  net(x);
  net->scale.fill_(3);
  net->eval();
  CloneableNet copy(std::dynamic_pointer_cast<CloneableNetImpl>(net->clone()));
  EXPECT_FALSE(copy->layers[1]->is_training());
  EXPECT_TRUE(copy(x).equal(net(x)));
  copy(x).sum().backward();
  for (const Tensor& parameter : copy->parameters()) EXPECT_TRUE(parameter.grad().defined());
  for (const Tensor& parameter : net->parameters()) EXPECT_FALSE(parameter.grad().defined());
}

TEST(Clone, EveryKindOfLayerHasOne) {
  const nn::ModuleDict dict(nn::ModuleDictImpl::Items{{"a", nn::Linear(2, 2).ptr()}});
  const nn::ModuleList all(nn::Bilinear(2, 3, 2), nn::ConvTranspose3d(1, 2, 2),
                           nn::LayerNorm(nn::LayerNormOptions({2})), nn::GroupNorm(1, 2),
                           nn::InstanceNorm2d(nn::InstanceNormOptions(2).affine(true).track_running_stats(true)),
                           nn::GRU(2, 2), nn::RNNCell(2, 2), nn::Embedding::from_pretrained(ones({2, 2})),
                           nn::EmbeddingBag(2, 2), nn::NLLLoss(nn::NLLLossOptions().weight(ones({2}))),
                           nn::Transformer(nn::TransformerOptions(4, 2, 1, 1).dim_feedforward(4)), nn::ReLU(),
                           nn::Functional(weft::relu), nn::AdaptiveLogSoftmaxWithLoss(4, 5, std::vector<int64_t>{2}),
                           nn::ParameterList(ones({2})), dict, CloneableNet());
  for (const auto& module : *all) expect_deep_copy(*module);
  expect_deep_copy(*all);
}

TEST(Clone, SaysWhyItCannot) {
  struct Plain : nn::Module {};
  struct Forgetful : nn::Cloneable<Forgetful> {
    Forgetful() { register_parameter("weight", ones({1})); }
    void reset() override {}
  };
  EXPECT_THAT([] { Plain().clone(); }, fails_with("Plain cannot be cloned"));
  EXPECT_THAT([] { Forgetful().clone(); }, fails_with("must register each"));
}

TEST(ModuleDict, KeepsItsSubmodulesInStep) {
  nn::ModuleDict dict(nn::ModuleDictImpl::Items{{"a", nn::Linear(1, 2).ptr()}, {"b", nn::PReLU().ptr()}});
  dict->update(nn::ModuleDictImpl::Items{{"a", nn::Linear(1, 5).ptr()}});
  EXPECT_EQ(dict->at<nn::LinearImpl>("a").weight.size(0), 5);
  dict->pop("b");
  EXPECT_THAT(dict->named_parameters().keys(), testing::ElementsAre("a.weight", "a.bias"));
  EXPECT_THAT([&] { dict["b"]; }, fails_with("'b' is not defined"));
}

TEST(ParameterContainers, KeepEachTensorsRequiresGrad) {
  nn::ParameterList list(ones({2}, requires_grad()), zeros({1}));
  EXPECT_THAT(list->named_parameters().keys(), testing::ElementsAre("0", "1"));
  EXPECT_TRUE(list[0].requires_grad());
  EXPECT_FALSE(list[1].requires_grad());
  nn::ParameterDict dict;
  dict->insert("w", list[0]);
  EXPECT_EQ(str(dict), "weft::nn::ParameterDict(\n(w): Parameter containing: [Float of size [2]]\n)");
  EXPECT_TRUE(dict->pop("w").is_same(list[0]));
  EXPECT_TRUE(dict->parameters().empty());
}

}  // namespace
}  // namespace weft::test
