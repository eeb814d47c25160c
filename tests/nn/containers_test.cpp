#include "tests/nn/values.hpp"

namespace weft::test {
namespace {

using testing::ElementsAre;

struct Scaled : nn::Module {
  Tensor forward(const Tensor& x, double factor = 2, double shift = 0) { return x * factor + shift; }
};

struct Count : nn::Module {
  int64_t forward(const Tensor& x) const { return x.numel(); }
};

TEST(Sequential, CallsAnyKindOfModuleInTurn) {
  nn::Sequential model(Scaled(), std::make_shared<Scaled>(), nn::Sequential(nn::Identity(), nn::ReLU()));
  model->push_back("leak", nn::Functional(leaky_relu, 0.5));
  model->push_back(nn::Functional([](const Tensor& x) { return x + 1; }));
  EXPECT_THAT(model->named_children().keys(), ElementsAre("0", "1", "2", "leak", "4"));
  const Tensor x = doubles({-1, 1});
  EXPECT_THAT(values_of(model(x)), near({1, 5}));
  EXPECT_THAT(values_of(model->forward(x, -3.0)), near({7, 1}));
  model->push_back(Count());
  EXPECT_EQ(model->forward<int64_t>(x), 2);
}

TEST(Sequential, SaysWhatDoesNotFit) {
  nn::Sequential model({{"scaled", Scaled()}, {"count", Count()}});
  EXPECT_THAT([&] { model(ones({1})); }, fails_with("expected a weft::Tensor, but got a long"));
  EXPECT_THAT([&] { model(ones({1}), 2); }, fails_with("expected a double, but got a int"));
  EXPECT_THAT([&] { model(); }, fails_with("Scaled cannot be called with 0 arguments"));
  EXPECT_THAT([&] { model->at<nn::LinearImpl>(0); }, fails_with("LinearImpl"));
  EXPECT_THAT([&] { model[2]; }, fails_with("out of range"));
  EXPECT_THAT([] { nn::Sequential()(ones({1})); }, fails_with("no module"));
}

TEST(Sequential, ACopySharesItsModules) {
  const nn::Sequential model(nn::Linear(1, 2), nn::Tanh());
  nn::Sequential longer;
  longer->extend(*model);
  EXPECT_TRUE(longer->begin()->get<nn::Linear>()->weight.is_same(model->at<nn::LinearImpl>(0).weight));
  EXPECT_EQ(nn::Sequential(model).get(), model.get());
}

TEST(ModuleList, NamesItsModulesByPosition) {
  nn::ModuleList list(nn::Linear(1, 2), nn::ReLU());
  list->insert(0, nn::Linear(3, 4));
  const auto parameters = list->named_parameters();
  EXPECT_THAT(parameters.keys(), ElementsAre("0.weight", "0.bias", "1.weight", "1.bias"));
  EXPECT_THAT(parameters["0.weight"].sizes(), ElementsAre(4, 3));
  EXPECT_NE(list[2]->as<nn::ReLU>(), nullptr);
  EXPECT_THAT([&] { list->insert(9, nn::ReLU()); }, fails_with("cannot insert at 9"));
}

struct TakesAnRvalue : nn::Module {
  Tensor forward(Tensor&& x) { return Tensor(std::move(x)) + is_training(); }
};

TEST(Sequential, PassesAnRvalue) {
  nn::Sequential net(std::make_shared<TakesAnRvalue>());
  EXPECT_EQ(net->forward(ones({1})).item<int>(), 2);
}

}  // namespace
}  // namespace weft::test
