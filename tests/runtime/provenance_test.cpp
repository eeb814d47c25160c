// Each node knows the op that the user called, and the module that was running.
#include <gmock/gmock.h>

#include <set>

#include "runtime/tensor/tensor_impl.hpp"
#include "tests/support/cost.hpp"
#include "tests/support/reports.hpp"
#include "trace/capture.hpp"
#include "weft/nn/activation.hpp"
#include "weft/nn/containers.hpp"
#include "weft/nn/linear.hpp"

namespace weft {
namespace {

using testing::ElementsAre;
using Provenance = support::FusedTest;

// "module/op" for each pending node behind `tensor`, as dumps are told, with "backward " in front where that holds.
std::set<std::string> origins_of(const Tensor& tensor) {
  const std::array roots{runtime::read(tensor).value};
  trace::Capture capture;
  capture.collect(roots);
  const std::vector<trace::NodeNote> notes = capture.notes();
  std::set<std::string> origins;
  for (size_t id = 0; id < notes.size(); ++id) {
    const trace::Node* const node = capture.entries()[id].node;
    if (node != nullptr && node->state != trace::State::pending) continue;
    const trace::Provenance provenance = notes[id].provenance;
    origins.insert(str(provenance.is_backward ? "backward " : "", trace::module_of(provenance.site), "/",
                       trace::op_of(provenance.site)));
  }
  capture.clear();
  return origins;
}

struct ResidualImpl : nn::Module {
  Tensor forward(const Tensor& x) const { return x + inner->forward(x); }

  nn::Linear inner = register_module("inner", nn::Linear(4, 4));
};
WEFT_MODULE(Residual);

TEST_F(Provenance, NamesTheOutermostOp) {
  const Tensor x = support::data({2, 2, 4, 4});
  EXPECT_THAT(origins_of(dropout(selu(x), 0.5, true)), ElementsAre("/dropout", "/selu"));
  EXPECT_THAT(origins_of(silu_(x.exp())), ElementsAre("/exp", "/silu_"));
  EXPECT_THAT(origins_of(layer_norm(max_pool2d(x, 2), {2})), ElementsAre("/layer_norm", "/max_pool2d"));
}

TEST_F(Provenance, GivesABackwardNodeItsForwardOpAndModule) {
  nn::Sequential net(nn::Tanh{}, nn::SiLU{});
  const Tensor x = support::leaf({4});
  for (int step = 0; step < 3; ++step) {  // A later pass replays a cached subgraph.
    EXPECT_THAT(origins_of(autograd::grad({net(x)}, {x}, {support::data({4})})[0]),
                testing::IsSupersetOf({"0/tanh", "backward 0/tanh", "backward 1/silu"}));
  }
}

TEST_F(Provenance, NamesTheInnermostModuleByItsPath) {
  nn::Module root;
  const auto blocks = root.register_module("blocks", nn::ModuleList());
  Residual block;
  blocks->push_back(block);
  eval(root.parameters());
  const Tensor x = support::data({2, 4});
  EXPECT_THAT(origins_of(block(x).sin()), ElementsAre("/sin", "blocks.0.inner/linear", "blocks.0/add"));
  EXPECT_THAT(origins_of(block->forward(x)), ElementsAre("/add", "blocks.0.inner/linear"));
}

TEST_F(Provenance, ReachesTheJsonOfADump) {
  nn::Sequential net(nn::Tanh{}, nn::SiLU{});
  const std::string json = support::saved_text(graph({net(support::data({4}))}), ".json");
  EXPECT_THAT(support::line_with(json, R"("called":"silu")"), testing::HasSubstr(R"("module":"1")"));
}

TEST_F(Provenance, IsRestoredAfterAnError) {
  nn::Sequential net(nn::Linear(4, 4));
  const Tensor x = support::data({3});
  EXPECT_THROW(net(x), Error);
  EXPECT_THAT(origins_of(x.cos()), ElementsAre("/cos"));
}

}  // namespace
}  // namespace weft
