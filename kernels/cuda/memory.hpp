// Device memory, and the pinned host memory that copies pass through. Both are pooled.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace weft::kernels::cuda {

// Uninitialised, aligned to 256 bytes, and never null. The host must not follow the pointer.
// All work on a device goes through one stream, so a block may be let go as soon as its last use has been queued.
std::shared_ptr<std::byte> allocate(int device, int64_t bytes);

// The same, for what weft keeps for itself. It does not count as tensor memory.
std::shared_ptr<std::byte> allocate_uncounted(int device, int64_t bytes);

// Memory for temporaries. Every caller may get the same block, so all the work that uses it must be queued while one
// Stream is held.
std::shared_ptr<std::byte> allocate_arena(int device, int64_t bytes);

// The caller must keep the block until the device has finished with it.
std::shared_ptr<std::byte> allocate_pinned(int device, int64_t bytes);

}  // namespace weft::kernels::cuda
