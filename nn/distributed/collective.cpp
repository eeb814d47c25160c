#include "nn/distributed/collective.hpp"

#include <algorithm>
#include <memory>
#include <utility>

#include "nn/distributed/world.hpp"
#include "weft/autograd.hpp"
#include "weft/distributed/collectives.hpp"
#include "weft/execution.hpp"

namespace weft::distributed {

namespace {

// A call's number among the transfers, once it has been made.
using Number = std::shared_ptr<int64_t>;

// The call whose gradient this thread is recording, or null. Layers often have equal shapes, so only this tells their
// gradients apart.
thread_local constinit const Number* differentiated_call = nullptr;

class GradientOf {
 public:
  explicit GradientOf(const Number& call) : outer_(std::exchange(differentiated_call, &call)) {}
  GradientOf(const GradientOf&) = delete;
  GradientOf& operator=(const GradientOf&) = delete;
  ~GradientOf() { differentiated_call = outer_; }

 private:
  const Number* outer_;
};

// A collective that transfers no data, like a barrier. `check` runs just before the ranks compare their calls. If it
// throws on one rank, every rank throws.
Collective meeting(std::string place, Purpose purpose, std::function<void()> check, std::function<void()> on_meeting) {
  return {.name = std::move(place),
          .outputs = {{.sizes = {}, .dtype = kBool, .is_on_host = true}},
          .describe =
              [check = std::move(check)](InputBuffers /*in*/) {
                if (check) check();
                return std::string();
              },
          .transfer =
              [on_meeting = std::move(on_meeting)](InputBuffers /*in*/, OutputBuffers out) {
                out[0].as<bool>()[0] = true;
                if (on_meeting) on_meeting();
              },
          .purpose = purpose};
}

}  // namespace

std::vector<Tensor> Collective::operator()(TensorList inputs) const {
  const Intent planned{.name = name, .details = {}, .purpose = purpose, .position = Position::now(), .error = {}};
  const auto number = std::make_shared<int64_t>(0);
  // A gradient is a collective too, so one rank cannot have it alone.
  const bool has_gradient = GradMode::is_enabled() && std::ranges::any_of(inputs, &Tensor::requires_grad);

  ExternalOp op{.name = name,
                .shapes = [this](TensorList /*inputs*/) { return outputs; },
                .is_ordered = true,
                .takes_device_memory = world().is_cuda_aware};
  op.run = [planned, describe = describe, transfer = transfer, number, has_gradient,
            forward = differentiated_call != nullptr ? *differentiated_call : nullptr](InputBuffers in,
                                                                                       OutputBuffers out) {
    Intent intent = planned;
    try {
      intent.details = str(describe(in), forward ? str(", for the gradient of call ", *forward) : "",
                           has_gradient ? ", which requires grad" : "");
    } catch (const std::exception& error) {
      intent.error = error.what();
    }
    *number = agree_on(intent);
    transfer(in, out);
  };
  op.skip = [planned](const std::string& error) {
    Intent intent = planned;
    intent.error = error;
    try {
      agree_on(intent);
    } catch (const Error&) {
      return;  // That tells the others. This rank has its own error to report.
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

void meet(const std::string& place, const std::string& error) {
  meeting(place, Purpose::transfer, [error] { WEFT_CHECK(error.empty(), error); }, nullptr)({})[0].item<bool>();
}

void on_every_rank(const std::string& place, const std::function<void()>& work) {
  std::string problem;
  try {
    work();
  } catch (const std::exception& error) {
    problem = str(error.what(), *error.what() == '\0' ? "an exception with no message" : "");
  } catch (...) {
    problem = "something that is not a std::exception";
  }
  meet(place, problem);
}

weft::detail::Vote vote_on_step() {
  enum class VoteState : uint8_t { recorded, withdrawn, passed };
  const auto state = std::make_shared<VoteState>(VoteState::recorded);
  const Collective vote = meeting(
      "the optimizer's step", Purpose::vote,
      [state] { WEFT_CHECK(*state != VoteState::withdrawn, "it has undone the step"); },
      [state] { *state = VoteState::passed; });
  const auto withdraw = [state] {
    if (std::exchange(*state, VoteState::withdrawn) == VoteState::passed)
      end_job("its optimizer's step failed after the other ranks had taken theirs, so the replicas differ");
  };
  return {.cast = [vote](const Tensor& ballot) { return vote({ballot})[0]; }, .withdraw = withdraw};
}

void recover() {
  meeting("recover", Purpose::recovery, nullptr, nullptr)({});
  try {
    end_step();
  } catch (const Error&) {
    return;  // These are the errors of the step that is being given up.
  }
}

void barrier() { meet("barrier"); }

void on_rank_zero(const std::function<void()>& work) {
  // So that no rank is still reading a file that the work replaces.
  barrier();
  on_every_rank("on_rank_zero", [&] {
    if (rank() == 0) work();
  });
}

}  // namespace weft::distributed
