#include "nn/distributed/collective.hpp"

#include <algorithm>
#include <atomic>
#include <memory>
#include <utility>

#include "nn/distributed/world.hpp"
#include "weft/autograd.hpp"
#include "weft/distributed/collectives.hpp"
#include "weft/execution.hpp"

namespace weft::distributed {

namespace {

// Since the start, or since the ranks last recovered.
constinit std::atomic<int64_t> calls{0};

// The number of the call whose gradient this thread is recording, or 0. Layers often have equal shapes, so only this
// tells their gradients apart.
thread_local constinit int64_t differentiated_call = 0;

class GradientOf {
 public:
  explicit GradientOf(int64_t call) : outer_(std::exchange(differentiated_call, call)) {}
  GradientOf(const GradientOf&) = delete;
  GradientOf& operator=(const GradientOf&) = delete;
  ~GradientOf() { differentiated_call = outer_; }

 private:
  int64_t outer_;
};

std::string remarks_on(TensorList inputs) {
  // A gradient is a collective too, so one rank cannot have it alone.
  const bool has_gradient = GradMode::is_enabled() && std::ranges::any_of(inputs, &Tensor::requires_grad);
  return str(differentiated_call == 0 ? "" : str(", for the gradient of call ", differentiated_call),
             has_gradient ? ", which requires grad" : "");
}

// `check` runs just before the ranks compare their calls. What it throws, they all do.
void meet_after(const std::string& place, const std::function<void()>& check, bool is_numbered = true) {
  const auto describe = [check](InputBuffers /*in*/) {
    check();
    return std::string();
  };
  const Collective meeting{.name = place,
                           .outputs = {{.sizes = {}, .dtype = kBool}},
                           .describe = describe,
                           .transfer = [](InputBuffers /*in*/, OutputBuffers out) { out[0].as<bool>()[0] = true; },
                           .is_numbered = is_numbered};
  meeting({})[0].item<bool>();
}

}  // namespace

std::vector<Tensor> Collective::operator()(TensorList inputs) const {
  const bool is_cuda_aware = world().is_cuda_aware;
  const int64_t number = is_numbered ? ++calls : 0;

  ExternalOp op{.name = name,
                .shapes = [this](TensorList /*inputs*/) { return outputs; },
                .is_ordered = true,
                .takes_device_memory = is_cuda_aware};
  op.run = [name = name, describe = describe, transfer = transfer, number, remarks = remarks_on(inputs)](
               InputBuffers in, OutputBuffers out) {
    Intent intent{.call = name, .number = number, .fault = {}};
    try {
      intent.call += describe(in) + remarks;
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
  op.gradient = [gradient = gradient, number](TensorList gradients, TensorList /*saved*/) {
    const GradientOf scope(number);
    return gradient(gradients);
  };
  std::vector<Tensor> results = op(inputs);
  leave_before_other_exit_work();
  return results;
}

void meet(const std::string& place, const std::string& fault) {
  meet_after(place, [fault] { WEFT_CHECK(fault.empty(), fault); });
}

// Each meeting that fails stands in for one call that this rank has missed, and gives the others their exception.
void recover() {
  for (bool have_met = false; !have_met;) {
    const auto took_part = std::make_shared<bool>(false);
    try {
      meet_after("recover", [took_part] { *took_part = true; }, /*is_numbered=*/false);
      have_met = true;
    } catch (const Error&) {
      if (!*took_part) throw;
    }
  }
  // A call that threw as it was being recorded has left this rank's count ahead.
  calls = 0;
  try {
    end_step();
  } catch (const Error&) {
    return;  // These are the faults of the step that is being given up.
  }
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
  } catch (...) {
    fault = "something that is not a std::exception";
  }
  meet("on_rank_zero", fault);
}

}  // namespace weft::distributed
