// A write to a small view of a tensor that lives in memory, such as a row of a replay buffer or a KV cache. It is
// recorded as one call that stores into the storage's own buffer, like XLA's dynamic-update-slice. Other writes are
// recorded as `overwrite` nodes, which fuse with their readers but cost a pass over the whole storage.
#pragma once

#include "runtime/tensor/tensor_impl.hpp"

namespace weft::runtime {

// Whether a write to `tensor` should be a region update. Needs the storage's lock.
bool suits_region_update(const TensorImpl& tensor);

// `base`, with `part` stored where `layout` says.
Value updated_region(const Value& base, const Layout& layout, const Value& part);

}  // namespace weft::runtime
