#include "weft/cuda.hpp"

#include "kernels/cuda/gemm.hpp"
#include "runtime/settings/settings.hpp"
#include "runtime/tensor/devices.hpp"
#include "weft/execution.hpp"
#include "weft/ops/creation.hpp"

namespace weft::cuda {
namespace {

namespace device = kernels::cuda;

int checked_index(const char* op, int64_t index) {
  return runtime::checked_device(op,
                                 Device(kCUDA, static_cast<DeviceIndex>(std::clamp<int64_t>(index, -1, INT16_MAX))));
}

// A plan reads the options, so what was recorded under the old ones must run first.
void change_options(const jit::Options& options) {
  if (options == runtime::options_of_process()) return;
  weft::synchronize();
  runtime::exchange_options(options);
}

}  // namespace

bool is_available() { return device_count() > 0; }

size_t device_count() { return device::device_count(); }

std::string device_name(int64_t device_index) {
  return device::per_device<device::Context>(checked_index("cuda::device_name", device_index)).name;
}

void synchronize(int64_t device_index) {
  checked_index("cuda::synchronize", device_index);
  weft::synchronize();
}

bool cudnn_is_available() { return is_available() && device::cudnn() != nullptr; }

bool cudnn_enabled() { return runtime::options_of_process().uses_cudnn; }

void set_cudnn_enabled(bool enabled) {
  jit::Options options = runtime::options_of_process();
  options.uses_cudnn = enabled;
  change_options(options);
}

bool cudnn_allow_tf32() { return runtime::options_of_process().convolves_in_tf32; }

void set_cudnn_allow_tf32(bool allow) {
  jit::Options options = runtime::options_of_process();
  options.convolves_in_tf32 = allow;
  change_options(options);
}

void manual_seed(uint64_t seed) { weft::manual_seed(seed); }

bool allow_tf32() { return device::allows_tf32(); }

void set_allow_tf32(bool allow) { device::set_allows_tf32(allow); }

struct Timer::Start {
  int index = 0;
  std::unique_ptr<device::Event> event;
};

Timer::Timer(int64_t device_index) {
  const int index = checked_index("cuda::Timer", device_index);
  start_ = std::make_shared<const Start>(Start{index, device::Stream(index).mark(device::Timing::on)});
}

double Timer::seconds() const {
  const std::unique_ptr<device::Event> end = device::Stream(start_->index).mark(device::Timing::on);
  return end->seconds_since(*start_->event);
}

}  // namespace weft::cuda
