#include "ops/shared_sizes.hpp"

#include <mutex>

#include "trace/symbol.hpp"

namespace weft::runtime {

struct DerivedSizes {
  struct Key {
    uint64_t version = 0;
    ScalarType dtype = kBool;
    Layout layout;
    SizesFrom use = SizesFrom::mask;
    Size extent;
    trace::DeviceId device = trace::kHost;

    bool operator==(const Key& other) const {
      return version == other.version && dtype == other.dtype && use == other.use && extent == other.extent &&
             device == other.device && layout.sizes == other.layout.sizes && layout.strides == other.layout.strides &&
             layout.offset == other.layout.offset;
    }
  };

  Key key;
  Shape sizes;
};

namespace {

// Only symbols that are still pending are reused. Reusing an evaluated one would make this step's trace differ from the
// last step's, and miss the plan cache.
bool are_still_pending(ShapeRef sizes) {
  bool are_pending = !trace::is_constant(sizes);
  for (const Size& size : sizes)
    for_each_leaf(size, [&](const trace::Symbol& leaf) { are_pending &= !is_ready(leaf.source); });
  return are_pending;
}

DerivedSizes::Key key_of(const TensorImpl& tensor, uint64_t version, SizesFrom use, const Size& extent,
                         trace::DeviceId device) {
  return {.version = version,
          .dtype = tensor.dtype(),
          .layout = tensor.layout(),
          .use = use,
          .extent = extent,
          .device = device};
}

}  // namespace

SharedSizes::SharedSizes(const Tensor& tensor, SizesFrom use, const Tensor& user)
    : tensor_(*tensor.impl()), use_(use), device_(user.impl()->storage()->device) {
  const std::scoped_lock lock(tensor_.storage()->lock);
  version_ = tensor_.storage()->version;
}

std::shared_ptr<const DerivedSizes> SharedSizes::known_for(const Size& extent) const {
  Storage& storage = *tensor_.storage();
  std::unique_lock lock(storage.lock);
  // Externally aliased memory can change without a new version.
  if (storage.aliased || storage.version != version_) return nullptr;
  std::shared_ptr<const DerivedSizes> known = storage.derived_sizes;
  lock.unlock();
  return known && known->key == key_of(tensor_, version_, use_, extent, device_) ? known : nullptr;
}

// The entry holds the version from before the read, so it never matches a tensor that was written in between.
void SharedSizes::remember(const Size& extent, const Shape& sizes) const {
  auto known = std::make_shared<const DerivedSizes>(
      DerivedSizes{.key = key_of(tensor_, version_, use_, extent, device_), .sizes = sizes});
  const std::scoped_lock lock(tensor_.storage()->lock);
  tensor_.storage()->derived_sizes.swap(known);
}

Shape SharedSizes::get(const Size& extent, const std::function<Shape()>& make) const {
  if (const auto known = known_for(extent); known && are_still_pending(known->sizes)) return known->sizes;
  Shape sizes = make();
  if (!trace::is_constant(sizes)) remember(extent, sizes);
  return sizes;
}

void SharedSizes::note_total(const Size& total) const { remember(total, {}); }

bool SharedSizes::has_total(const Size& total) const { return known_for(total) != nullptr; }

}  // namespace weft::runtime
