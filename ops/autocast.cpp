#include "ops/autocast.hpp"

#include <cctype>
#include <unordered_map>

#include "runtime/tensor/tensor_impl.hpp"
#include "weft/autocast.hpp"
#include "weft/autograd.hpp"

namespace weft {
namespace autocast {
namespace {

thread_local constinit std::array<ScalarType, 2> dtypes{kBFloat16, kFloat16};
thread_local constinit bool caches = true;
thread_local constinit int nesting = 0;

struct CachedCast {
  std::weak_ptr<runtime::Storage> storage;
  uint64_t version = 0;
  Tensor cast;
};

// Null while it is empty, so that a thread which never caches has nothing to destroy.
std::unique_ptr<std::unordered_map<const runtime::Storage*, CachedCast>>& cached_casts() {
  static thread_local std::unique_ptr<std::unordered_map<const runtime::Storage*, CachedCast>> casts;
  return casts;
}

// An op may return a view of its argument, through which the program can write to a cast.
bool is_written(const Tensor& cast) {
  runtime::Storage& storage = *cast.impl()->storage();
  const std::scoped_lock lock(storage.lock);
  return storage.version != 0 || storage.aliased;
}

// A model that generates would otherwise cast every weight for every token. In training, one plan has all the casts of
// a weight, and merges them.
Tensor cast_parameter(const Tensor& parameter, ScalarType dtype) {
  const std::shared_ptr<runtime::Storage>& storage = parameter.impl()->storage();
  std::unique_lock lock(storage->lock);
  const uint64_t version = storage->version;
  const bool sees_every_write = !storage->aliased && !parameter.impl()->path();
  lock.unlock();
  if (!sees_every_write) return parameter.to(dtype);

  auto& casts = cached_casts();
  if (!casts) casts = std::make_unique<std::unordered_map<const runtime::Storage*, CachedCast>>();
  const auto known = casts->find(storage.get());
  if (known == casts->end()) {
    std::erase_if(*casts, [](const auto& entry) { return entry.second.storage.expired(); });
  } else if (const CachedCast& entry = known->second; !entry.storage.expired() && entry.version == version &&
                                                      entry.cast.dtype() == dtype && !is_written(entry.cast)) {
    return entry.cast;
  }
  return ((*casts)[storage.get()] = {.storage = storage, .version = version, .cast = parameter.to(dtype)}).cast;
}

bool is_eligible(const Tensor& tensor) {
  return tensor.defined() && tensor.is_floating_point() && tensor.dtype() != kFloat64 &&
         is_autocast_enabled(tensor.device().type());
}

// Whether two operands of an einsum share a label that the result lacks.
bool has_contraction(std::string_view equation) {
  const size_t arrow = std::min(equation.find("->"), equation.size());
  for (size_t at = 0; at < arrow; ++at) {
    const size_t next_operand = std::min(equation.find(',', at), arrow);
    if (std::isalpha(static_cast<unsigned char>(equation[at])) != 0 &&
        equation.find(equation[at], next_operand) < arrow &&
        equation.find(equation[at], arrow) == std::string_view::npos)
      return true;
  }
  return false;
}

}  // namespace

void Casts::note(const Tensor& tensor) {
  has_float32_ = has_float32_ || (is_eligible(tensor) && tensor.dtype() == kFloat32);
}

// PyTorch's list for the CPU has only some of the ops that these two are made of.
void Casts::note(std::string_view text) {
  if (op_ == "pad") is_exempt_on_cpu_ = text != "reflect" && text != "replicate";
  if (op_ == "einsum") is_exempt_on_cpu_ = !has_contraction(text);
}

Tensor Casts::operator()(const Tensor& tensor) const {
  if (is_exempt_ || !is_eligible(tensor) || (is_exempt_on_cpu_ && tensor.is_cpu())) return tensor;
  const DeviceType device = tensor.device().type();
  const Policy policy = policy_of(op_, device);
  if (policy == Policy::none || (policy == Policy::widest && !has_float32_)) return tensor;
  if (policy != Policy::lower) return tensor.to(kFloat32);
  const ScalarType dtype = get_autocast_dtype(device);
  const bool is_cached =
      caches && !GradMode::is_enabled() && tensor.dtype() != dtype && tensor.requires_grad() && tensor.is_leaf();
  return is_cached ? cast_parameter(tensor, dtype) : tensor.to(dtype);
}

std::vector<Tensor> Casts::operator()(TensorList tensors) const {
  std::vector<Tensor> casts;
  casts.reserve(tensors.size());
  for (const Tensor& tensor : tensors) casts.push_back((*this)(tensor));
  return casts;
}

bool is_autocast_enabled(DeviceType device) { return enabled_devices.at(static_cast<size_t>(device)); }

void set_autocast_enabled(DeviceType device, bool enabled) {
  enabled_devices.at(static_cast<size_t>(device)) = enabled;
  if (nesting <= 0 && std::ranges::count(enabled_devices, true) == 0) clear_cache();
}

ScalarType get_autocast_dtype(DeviceType device) { return dtypes.at(static_cast<size_t>(device)); }

void set_autocast_dtype(DeviceType device, ScalarType dtype) {
  WEFT_CHECK(dtype == kBFloat16 || dtype == kFloat16,
             "set_autocast_dtype: the dtype must be bfloat16 or float16, but it is ", dtype_name(dtype));
  dtypes.at(static_cast<size_t>(device)) = dtype;
}

void clear_cache() { cached_casts().reset(); }
bool is_autocast_cache_enabled() { return caches; }
void set_autocast_cache_enabled(bool enabled) { caches = enabled; }
int increment_nesting() { return ++nesting; }
int decrement_nesting() { return --nesting; }

}  // namespace autocast

AutocastGuard::AutocastGuard(DeviceType device, bool enabled)
    : device_(device),
      previous_dtype_(autocast::get_autocast_dtype(device)),
      was_enabled_(autocast::is_autocast_enabled(device)) {
  autocast::increment_nesting();
  autocast::set_autocast_enabled(device, enabled);
}

AutocastGuard::AutocastGuard(DeviceType device, ScalarType dtype) : AutocastGuard(device) {
  autocast::set_autocast_dtype(device, dtype);
}

AutocastGuard::~AutocastGuard() {
  autocast::decrement_nesting();
  autocast::dtypes[static_cast<size_t>(device_)] = previous_dtype_;
  autocast::set_autocast_enabled(device_, was_enabled_);
}

}  // namespace weft
