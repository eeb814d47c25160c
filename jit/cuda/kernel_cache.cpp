#include "jit/cuda/kernel_cache.hpp"

#include <mutex>
#include <unordered_map>

#include "jit/counters.hpp"
#include "jit/tuning/cuda.hpp"
#include "kernels/cuda/context.hpp"
#include "kernels/processors.hpp"
#include "kernels/threads.hpp"

namespace weft::jit::cuda {
namespace {

using DeviceKernelPointer = std::shared_ptr<const LoadedDeviceKernel>;

class DeviceKernelCache {
 public:
  explicit DeviceKernelCache(int /*device*/) {}

  DeviceKernelPointer find(const DeviceKernelSource& source) {
    const std::scoped_lock lock(mutex_);
    const auto known = device_kernels_.find(source.text);
    return known == device_kernels_.end() ? nullptr : known->second;
  }

  void add(const DeviceKernelSource& source, const DeviceKernelPointer& device_kernel) {
    const std::scoped_lock lock(mutex_);
    if (device_kernels_.size() > next_sweep_) {
      std::erase_if(device_kernels_, [](const auto& entry) { return entry.second.use_count() == 1; });
      next_sweep_ = device_kernels_.size() + kSpareDeviceKernels;
    }
    device_kernels_.try_emplace(source.text, device_kernel);
  }

 private:
  // Besides the device kernels of cached plans, up to this many are kept.
  static constexpr size_t kSpareDeviceKernels = 2048;

  std::mutex mutex_;
  std::unordered_map<std::string, DeviceKernelPointer> device_kernels_;
  size_t next_sweep_ = kSpareDeviceKernels;
};

}  // namespace

std::vector<DeviceKernelPointer> find_or_compile(int device, std::span<const DeviceKernelSource* const> sources) {
  auto& cache = kernels::cuda::per_device<DeviceKernelCache>(device);
  std::vector<DeviceKernelPointer> found;
  std::vector<std::vector<size_t>> programs;  // The positions of their device kernels.
  size_t last_program_bytes = tuning::kFewestBytesInProgram;
  for (const DeviceKernelSource* const source : sources) {
    if (found.emplace_back(cache.find(*source))) continue;
    if (last_program_bytes >= tuning::kFewestBytesInProgram ||
        source->files != sources[programs.back().back()]->files) {
      programs.emplace_back();
      last_program_bytes = 0;
    }
    programs.back().push_back(found.size() - 1);
    last_program_bytes += source->text.size();
  }

  kernels::parallel_for(std::ssize(programs), kernels::usable_processors(), [&](int64_t program, int /*worker*/) {
    std::vector<const DeviceKernelSource*> members;
    for (const size_t i : programs[program]) members.push_back(sources[i]);
    const auto module = std::make_shared<const kernels::cuda::Module>(device, program_of(members));
    for (const size_t i : programs[program]) {
      found[i] =
          std::make_shared<const LoadedDeviceKernel>(LoadedDeviceKernel{module, module->function(sources[i]->name)});
      cache.add(*sources[i], found[i]);
    }
  });
  for (const std::vector<size_t>& program : programs) counters.kernels_compiled.add(std::ssize(program));
  return found;
}

}  // namespace weft::jit::cuda
