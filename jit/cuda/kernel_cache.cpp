#include "jit/cuda/kernel_cache.hpp"

#include <mutex>
#include <unordered_map>

#include "jit/counters.hpp"
#include "kernels/cuda/context.hpp"

namespace weft::jit::cuda {
namespace {

using KernelPointer = std::shared_ptr<const LoadedKernel>;

class KernelCache {
 public:
  explicit KernelCache(int /*device*/) {}

  KernelPointer find(const KernelSource& source) {
    const std::scoped_lock lock(mutex_);
    const auto known = kernels_.find(source.text);
    return known == kernels_.end() ? nullptr : known->second;
  }

  void add(const KernelSource& source, const KernelPointer& kernel) {
    const std::scoped_lock lock(mutex_);
    if (kernels_.size() > next_sweep_) {
      std::erase_if(kernels_, [](const auto& entry) { return entry.second.use_count() == 1; });
      next_sweep_ = kernels_.size() + kSpareKernels;
    }
    kernels_.try_emplace(source.text, kernel);
  }

 private:
  // Besides the kernels of cached plans, up to this many are kept.
  static constexpr size_t kSpareKernels = 2048;

  std::mutex mutex_;
  std::unordered_map<std::string, KernelPointer> kernels_;
  size_t next_sweep_ = kSpareKernels;
};

}  // namespace

std::vector<KernelPointer> find_or_compile(int device, std::span<const KernelSource* const> sources) {
  auto& cache = kernels::cuda::per_device<KernelCache>(device);
  std::vector<KernelPointer> found;
  std::vector<const KernelSource*> missing;
  for (const KernelSource* const source : sources) {
    if (!found.emplace_back(cache.find(*source))) missing.push_back(source);
  }
  if (missing.empty()) return found;

  const auto module = std::make_shared<const kernels::cuda::Module>(device, program_of(missing));
  counters.kernels_compiled.add(std::ssize(missing));
  for (size_t i = 0; i < sources.size(); ++i) {
    if (found[i]) continue;
    found[i] = std::make_shared<const LoadedKernel>(LoadedKernel{module, module->function(sources[i]->name)});
    cache.add(*sources[i], found[i]);
  }
  return found;
}

}  // namespace weft::jit::cuda
