#include "runtime/tensor/anomalies.hpp"

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "autograd/names.hpp"
#include "runtime/settings/cause.hpp"
#include "runtime/tensor/tensor_impl.hpp"
#include "weft/autograd.hpp"

namespace weft {
namespace {

constinit std::atomic<bool> detects_anomalies{false};
constinit std::atomic<bool> checks_for_nan{true};

// A NaN inside a composite op may be masked before it leaves the op. So only the pass's results are read, and the
// gradients on their way are read only to find the culprit.
class NanSearch {
 public:
  void observe(const ad::GradNode* maker, const ad::Variable& gradient) {
    const NoGradGuard no_grad;
    const Tensor has_nan =
        runtime::wrap(ad::Variable(trace::placed(gradient.value, std::max(gradient.value.node().device, trace::kHost))))
            .isnan()
            .any();
    if (maker != nullptr) {
      suspects_.push_back({.name = name_of(*maker), .has_nan = has_nan});
      return;
    }
    const runtime::Cause cause("AnomalyMode");
    if (!has_nan.item<bool>()) return;
    for (const Suspect& suspect : suspects_)
      WEFT_CHECK(!suspect.has_nan.item<bool>(), "backward: function '", suspect.name, "' returned nan values");
    fail("backward: a given gradient, or the sum of a tensor's gradients, has nan values");
  }

 private:
  struct Suspect {
    std::string name;
    Tensor has_nan;
  };

  std::vector<Suspect> suspects_;
};

}  // namespace

bool autograd::AnomalyMode::is_enabled() { return detects_anomalies; }

bool autograd::AnomalyMode::should_check_nan() { return checks_for_nan; }

void autograd::AnomalyMode::set_enabled(bool enabled, bool check_nan) {
  detects_anomalies = enabled;
  checks_for_nan = check_nan;
}

void runtime::watch_for_anomalies(ad::BackwardOptions& options) {
  if (!detects_anomalies || !checks_for_nan) return;
  options.may_use_cache = false;
  options.observe = std::bind_front(&NanSearch::observe, std::make_shared<NanSearch>());
}

}  // namespace weft
