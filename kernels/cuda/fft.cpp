#include "kernels/cuda/fft.hpp"

#include <map>

#include "kernels/cuda/memory.hpp"
#include "kernels/cuda/stream.hpp"
#include "weft/error.hpp"

namespace weft::kernels::cuda {
namespace {

void check_fft(Status status, std::string_view action) {
  WEFT_CHECK(status == 0, "cuFFT: cannot ", action, ": error ", status);
}

struct FftPlan {
  FftPlanHandle handle = 0;
  size_t work_bytes = 0;
};

// The work area comes from weft's pool, so a plan that is kept holds little memory.
void configure(FftPlan& plan, const FftShape& shape, StreamHandle stream) {
  int type = kComplexToComplex;
  if (shape.kind == FftKind::from_real) type = kRealToComplex;
  if (shape.kind == FftKind::to_real) type = kComplexToReal;
  if (shape.dtype == kFloat64) type |= kDoublePlan;
  long long length = shape.length;
  check_fft(cufft().set_auto_allocation(plan.handle, 0), "take over the work area");
  // With no embedding, the signals are dense, and the strides and distances are ignored.
  check_fft(
      cufft().make_plan(plan.handle, 1, &length, nullptr, 1, 1, nullptr, 1, 1, type, shape.outer, &plan.work_bytes),
      "make a plan");
  check_fft(cufft().set_stream(plan.handle, stream), "set the stream");
}

// A device's plans. Holding the device's Stream is what locks them.
class FftPlans {
 public:
  explicit FftPlans(int device) : device_(device) {}

  FftPlan find(const FftShape& shape, StreamHandle stream) {
    constexpr size_t kMostPlans = 64;
    if (const auto found = plans_.find(shape); found != plans_.end()) return found->second;
    if (plans_.size() == kMostPlans) {
      for (const auto& [key, old] : plans_) destroy_later(device_, [handle = old.handle] { cufft().destroy(handle); });
      plans_.clear();
    }
    FftPlan plan;
    check_fft(cufft().create(&plan.handle), "start");
    try {
      configure(plan, shape, stream);
      return plans_[shape] = plan;
    } catch (...) {
      cufft().destroy(plan.handle);
      throw;
    }
  }

 private:
  int device_;
  std::map<FftShape, FftPlan> plans_;
};

}  // namespace

void fft(int device, const FftShape& shape, std::span<const std::byte> source, std::byte* target) {
  Stream stream(device);
  const FftPlan plan = per_device<FftPlans>(device).find(shape, stream.handle());
  // cuFFT may overwrite the input of a real transform, and needs it aligned as a complex number.
  const std::shared_ptr<std::byte> input = allocate(device, std::ssize(source));
  stream.copy(address_of(input.get()), address_of(source.data()), std::ssize(source));
  const std::shared_ptr<std::byte> work_area = allocate(device, static_cast<int64_t>(plan.work_bytes));
  check_fft(cufft().set_work_area(plan.handle, work_area.get()), "set the work area");
  const bool is_forward = shape.kind == FftKind::forward || shape.kind == FftKind::from_real;
  check_fft(cufft().execute(plan.handle, input.get(), target, is_forward ? kForwardFft : kInverseFft), "transform");
}

}  // namespace weft::kernels::cuda
