#include "nn/distributed/collective.hpp"

#include <algorithm>
#include <atomic>

#include "nn/distributed/world.hpp"
#include "weft/autograd.hpp"
#include "weft/distributed/collectives.hpp"

namespace weft::distributed {

std::vector<Tensor> Collective::operator()(TensorList inputs) const {
  world();
  static std::atomic<int64_t> calls{0};
  const int64_t number = ++calls;
  // A gradient is a collective too, so one rank cannot have it alone.
  const bool has_gradient = GradMode::is_enabled() && std::ranges::any_of(inputs, &Tensor::requires_grad);

  ExternalOp op{.name = name, .shapes = [this](TensorList /*inputs*/) { return outputs; }, .is_ordered = true};
  op.run = [name = name, describe = describe, transfer = transfer, number, has_gradient](InputBuffers in,
                                                                                         OutputBuffers out) {
    Intent intent{.call = name, .number = number, .fault = {}};
    try {
      intent.call += describe(in) + (has_gradient ? ", which requires grad" : "");
    } catch (const std::exception& error) {
      intent.fault = error.what();
    }
    agree_on(intent);
    transfer(in, out);
  };
  op.skip = [name = name, number](const std::string& fault) {
    try {
      agree_on({.call = name, .number = number, .fault = fault});
    } catch (const Error&) {
      return;  // That tells the others. This rank has its own fault to report.
    }
  };
  op.gradient = [gradient = gradient](TensorList gradients, TensorList /*saved*/) { return gradient(gradients); };
  return op(inputs);
}

void meet(const std::string& place, const std::string& fault) {
  const Collective meeting{.name = place,
                           .outputs = {{.sizes = {}, .dtype = kBool}},
                           .describe =
                               [fault](InputBuffers /*in*/) {
                                 WEFT_CHECK(fault.empty(), fault);
                                 return std::string();
                               },
                           .transfer = [](InputBuffers /*in*/, OutputBuffers out) { out[0].as<bool>()[0] = true; }};
  meeting({})[0].item<bool>();
}

void barrier() { meet("barrier"); }

void on_rank_zero(const std::function<void()>& work) {
  // So that no rank is still reading a file that the work replaces.
  barrier();
  std::string fault;
  try {
    if (rank() == 0) work();
  } catch (const std::exception& error) {
    fault = str(error.what(), *error.what() == '\0' ? "an exception with no message" : "");
  }
  meet("on_rank_zero", fault);
}

}  // namespace weft::distributed
