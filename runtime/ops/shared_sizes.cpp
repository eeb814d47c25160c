#include "runtime/ops/shared_sizes.hpp"

#include <mutex>

#include "trace/symbol.hpp"

namespace weft::runtime {

struct DerivedSizes {
  struct Question {
    uint64_t version = 0;
    ScalarType dtype = kBool;
    Layout layout;
    SizesFrom use = SizesFrom::mask;
    Size extent;
    trace::DeviceId device = trace::kHost;

    bool operator==(const Question& other) const {
      return version == other.version && dtype == other.dtype && use == other.use && extent == other.extent &&
             device == other.device && layout.sizes == other.layout.sizes && layout.strides == other.layout.strides &&
             layout.offset == other.layout.offset;
    }
  };

  Question question;
  Shape sizes;
};

namespace {

// A size that has been computed is not reused: the next step's trace would differ from this one's.
bool are_still_pending(ShapeRef sizes) {
  bool are_pending = !trace::is_constant(sizes);
  for (const Size& size : sizes)
    for_each_leaf(size, [&](const trace::Symbol& leaf) { are_pending &= !is_ready(leaf.source); });
  return are_pending;
}

}  // namespace

SharedSizes::SharedSizes(const Tensor& tensor, SizesFrom use, const Tensor& user)
    : tensor_(*tensor.impl()), use_(use), device_(user.impl()->storage()->device) {
  const std::scoped_lock lock(tensor_.storage()->lock);
  version_ = tensor_.storage()->version;
}

Shape SharedSizes::get(const Size& extent, const std::function<Shape()>& make) const {
  Storage& storage = *tensor_.storage();
  std::unique_lock lock(storage.lock);
  // The user may have written to memory that they can reach.
  const bool is_unchanged = !storage.reachable && storage.version == version_;
  std::shared_ptr<const DerivedSizes> known = storage.derived_sizes;
  lock.unlock();
  if (!is_unchanged) return make();

  DerivedSizes::Question question{.version = version_,
                                  .dtype = tensor_.dtype(),
                                  .layout = tensor_.layout(),
                                  .use = use_,
                                  .extent = extent,
                                  .device = device_};
  if (known && known->question == question && are_still_pending(known->sizes)) return known->sizes;

  Shape sizes = make();
  if (trace::is_constant(sizes)) return sizes;
  known = std::make_shared<const DerivedSizes>(DerivedSizes{.question = std::move(question), .sizes = sizes});
  lock.lock();
  storage.derived_sizes.swap(known);
  return sizes;
}

}  // namespace weft::runtime
