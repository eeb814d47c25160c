#include <memory>
#include <utility>

#include "tests/nn/values.hpp"

namespace weft::test {

struct BlockImpl : nn::Module {
  BlockImpl() {
    inner = register_module("inner", nn::Linear(nn::LinearOptions(2, 2).bias(false)));
    shift = register_buffer("shift", ones({2}));
  }
  Tensor forward(const Tensor& x) { return inner(x) + shift; }

  nn::Linear inner{nullptr};
  Tensor shift;
};
TORCH_MODULE(Block);

struct NetImpl : nn::Module {
  NetImpl() : nn::Module("Net") {
    register_module("block", block);
    register_module("head", head);
    gain = register_parameter("gain", full({1}, 2.0));
  }
  Tensor forward(const Tensor& x) { return head(block(x)) * gain; }

  Block block;
  nn::Linear head{2, 3};
  Tensor gain;
};
WEFT_MODULE(Net);

namespace {

using testing::Each;
using testing::ElementsAre;

TEST(Module, ListsItsOwnTensorsBeforeItsChildrens) {
  const Net net;
  EXPECT_THAT(net->named_parameters().keys(), ElementsAre("gain", "block.inner.weight", "head.weight", "head.bias"));
  EXPECT_THAT(net->named_parameters(/*recurse=*/false).keys(), ElementsAre("gain"));
  EXPECT_THAT(net->named_buffers().keys(), ElementsAre("block.shift"));
  EXPECT_TRUE(net->buffers(/*recurse=*/false).empty());
  EXPECT_TRUE(net->parameters().at(2).is_same(net->head->weight));
  EXPECT_TRUE(net->buffers().at(0).is_same(net->block->shift));
}

TEST(Module, ListsSubmodules) {
  const Net net;
  EXPECT_THAT(net->named_children().keys(), ElementsAre("block", "head"));
  EXPECT_THAT(net->children(), ElementsAre(net->block.ptr(), net->head.ptr()));
  EXPECT_THAT(net->named_modules().keys(), ElementsAre("", "block", "block.inner", "head"));
  EXPECT_THAT(net->named_modules("n", false).keys(), ElementsAre("n.block", "n.block.inner", "n.head"));
  EXPECT_THAT(net->modules(), ElementsAre(net.ptr(), net->block.ptr(), net->block->inner.ptr(), net->head.ptr()));
}

TEST(Module, OnTheStackCannotListItself) {
  const NetImpl net;
  EXPECT_THAT([&] { net.modules(); }, fails_with("Net", "include_self"));
  EXPECT_EQ(net.modules(/*include_self=*/false).size(), 3U);
  EXPECT_EQ(net.parameters().size(), 4U);
}

TEST(Module, OnlyParametersRequireGradients) {
  nn::Module module;
  EXPECT_TRUE(module.register_parameter("trained", ones({1})).requires_grad());
  EXPECT_FALSE(module.register_parameter("frozen", ones({1}, requires_grad()), false).requires_grad());
  EXPECT_FALSE(module.register_buffer("count", ones({1})).requires_grad());
}

TEST(Module, RejectsBadRegistrations) {
  Net net;
  EXPECT_THAT([&] { net->register_parameter("", ones({1})); }, fails_with("register_parameter", "empty"));
  EXPECT_THAT([&] { net->register_buffer("a.b", ones({1})); }, fails_with("register_buffer", "'a.b'", "dot"));
  EXPECT_THAT([&] { net->register_parameter("gain", ones({1})); }, fails_with("Parameter 'gain' is already"));
  EXPECT_THAT([&] { net->register_module("head", Block()); }, fails_with("Submodule 'head' is already"));
  EXPECT_THAT([&] { net->register_module("none", std::shared_ptr<nn::Module>()); }, fails_with("'none' is null"));
  EXPECT_THAT([&] { net->block->register_module("parent", net); }, fails_with("'parent'", "contain itself"));
}

TEST(Module, AppliesEveryKindOfFunction) {
  Net net;
  int visits = 0;
  net->apply([&](nn::Module&) { ++visits; });
  std::as_const(net)->apply([&](const nn::Module&) { ++visits; });
  net->apply([&](const std::shared_ptr<nn::Module>&) { ++visits; });
  EXPECT_EQ(visits, 3 * 4);

  std::string names;
  net->apply([&](const std::string& name, nn::Module&) { names += name + ";"; });
  std::as_const(net)->block->apply([&](const std::string& name, const nn::Module&) { names += name + ";"; }, "a");
  net->block->apply([&](const std::string& name, const std::shared_ptr<nn::Module>&) { names += name + ";"; }, "b");
  EXPECT_EQ(names, ";block;block.inner;head;a;a.inner;b;b.inner;");
}

TEST(Module, CastsToAHolderOrAClass) {
  const Net net;
  const std::shared_ptr<nn::Module> head = net->children().at(1);
  EXPECT_EQ(head->as<nn::Linear>(), net->head.get());
  EXPECT_EQ(std::as_const(*head).as<nn::LinearImpl>(), net->head.get());
  EXPECT_EQ(head->as<Block>(), nullptr);
}

TEST(Module, TrainAndEvalReachEveryOverride) {
  struct Watcher : nn::Module {
    void train(bool on) override { seen.push_back(on); }
    std::vector<bool> seen;
  };
  Net net;
  const auto watcher = net->block->register_module("watcher", std::make_shared<Watcher>());
  EXPECT_TRUE(net->is_training());
  net->eval();
  EXPECT_FALSE(net->is_training() || net->block->inner->is_training());
  net->train();
  EXPECT_TRUE(net->is_training() && net->block->inner->is_training());
  EXPECT_THAT(watcher->seen, ElementsAre(false, true));
}

TEST(Module, ToConvertsUnderEveryHandle) {
  Net net;
  net(ones({1, 2})).sum().backward();
  const Tensor weight = net->head->weight;
  const Values before = values_of(weight);
  net->to(kFloat64);
  EXPECT_EQ(weight.scalar_type(), kFloat64);
  EXPECT_EQ(weight.grad().scalar_type(), kFloat64);
  EXPECT_EQ(net->block->shift.scalar_type(), kFloat64);
  EXPECT_EQ(values_of(weight), before);
  EXPECT_TRUE(weight.requires_grad() && weight.is_leaf());

  net->to(kCPU);
  net(ones({1, 2}, kFloat64)).sum().backward();
  EXPECT_THAT(values_of(net->head->bias.grad()), Each(4));
  net->to(kCPU, kFloat32);
  EXPECT_EQ(weight.scalar_type(), kFloat32);
  EXPECT_THAT([&] { net->to(kInt64); }, fails_with("Module::to", "int64"));
}

TEST(Module, ZeroGradZeroesOrForgets) {
  Net net;
  net(ones({1, 2})).sum().backward();
  EXPECT_THAT(values_of(net->head->bias.grad()), ElementsAre(2, 2, 2));
  net->zero_grad(/*set_to_none=*/false);
  EXPECT_THAT(values_of(net->head->bias.grad()), ElementsAre(0, 0, 0));
  net->zero_grad();
  for (const Tensor& parameter : net->parameters()) EXPECT_FALSE(parameter.grad().defined());
}

TEST(Module, PrintsItsTree) {
  EXPECT_EQ(str(Net()),
            "Net(\n"
            "  (block): weft::test::BlockImpl(\n"
            "    (inner): weft::nn::Linear(in_features=2, out_features=2, bias=false)\n"
            "  )\n"
            "  (head): weft::nn::Linear(in_features=2, out_features=3, bias=true)\n"
            ")");
}

TEST(ModuleHolder, CopiesShareTheModule) {
  nn::Linear first(1, 1);
  nn::Linear second(first);
  std::shared_ptr<nn::LinearImpl> pointer = first.ptr();
  const nn::Linear third(pointer);
  EXPECT_EQ(second.get(), first.get());
  EXPECT_EQ(third.get(), first.get());
}

TEST(ModuleHolder, ThrowsWhileEmpty) {
  nn::Linear layer = nullptr;
  EXPECT_FALSE(layer);
  EXPECT_THAT([&] { layer(ones({1})); }, fails_with("empty"));
  EXPECT_THAT([&] { layer->parameters(); }, fails_with("empty"));
  layer = nn::Linear(1, 1);
  EXPECT_FALSE(layer.is_empty());
}

}  // namespace
}  // namespace weft::test
