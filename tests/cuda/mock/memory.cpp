#include <array>
#include <map>

#include "tests/cuda/mock/state.hpp"

namespace mock {
namespace {

// No x86-64 or AArch64 process has memory here. Each allocation has a range of its own, which is never used again.
constexpr Address kFirstAddress = Address{0x5a} << 56;
constexpr int kRangeBits = 36;
// The driver promises this much alignment, so an allocation gets no more.
constexpr size_t kAlignment = 256;

struct Allocation {
  int device = -1;
  std::byte* memory = nullptr;
  size_t bytes = 0;
};

struct Memory {
  std::vector<Allocation> allocations;
  std::array<size_t, kDeviceCount> in_use{};
  std::map<const std::byte*, size_t> pinned;
};

Memory& memory() {
  static auto* const instance = new Memory();
  return *instance;
}

// As floats they are NaN, so what is read before it is written shows.
std::byte* poisoned(size_t bytes) {
  // Where no kernel runs, every check must seem to have passed. Untouched zeros also take none of the host's memory.
  const bool is_idle = !setting("MOCK_CUDA_NO_WORK").empty();
  void* const block = is_idle ? std::calloc(bytes, 1)
                              : std::aligned_alloc(kAlignment, (bytes + kAlignment - 1) / kAlignment * kAlignment);
  require(block != nullptr, "the host is out of memory", weft::kernels::cuda::kOutOfMemory);
  if (!is_idle) std::fill_n(static_cast<std::byte*>(block), bytes, std::byte{0xff});
  return static_cast<std::byte*>(block);
}

Allocation* allocation_of(Address address) {
  const Address range = (address - kFirstAddress) >> kRangeBits;
  std::vector<Allocation>& all = memory().allocations;
  return range < all.size() && all[range].memory != nullptr ? &all[range] : nullptr;
}

size_t offset_of(Address address) { return (address & ((Address{1} << kRangeBits) - 1)) - kAlignment; }

}  // namespace

Address allocate(int device, size_t bytes) {
  require(bytes > 0, "an allocation is empty");
  const size_t capacity = setting("MOCK_CUDA_NO_WORK").empty() ? kDeviceBytes : kIdleDeviceBytes;
  require(bytes <= capacity - memory().in_use.at(device), "", weft::kernels::cuda::kOutOfMemory);
  memory().allocations.push_back({.device = device, .memory = poisoned(bytes), .bytes = bytes});
  memory().in_use.at(device) += bytes;
  return kFirstAddress + ((memory().allocations.size() - 1) << kRangeBits) + kAlignment;
}

void release(Address address) {
  Allocation* const allocation = allocation_of(address);
  require(allocation != nullptr && offset_of(address) == 0, "the address is not that of an allocation");
  memory().in_use.at(allocation->device) -= allocation->bytes;
  std::free(allocation->memory);
  *allocation = {};
}

std::optional<int> device_holding(Address address) {
  const Allocation* const allocation = allocation_of(address);
  return allocation != nullptr ? std::optional(allocation->device) : std::nullopt;
}

std::byte* bytes_at(int device, Address address, size_t bytes) {
  const Allocation* const allocation = allocation_of(address);
  const size_t offset = offset_of(address);
  const bool fits = allocation != nullptr && offset <= allocation->bytes && bytes <= allocation->bytes - offset;
  return fits && allocation->device == device ? allocation->memory + offset : nullptr;
}

void* allocate_pinned(size_t bytes) {
  std::byte* const block = poisoned(bytes);
  memory().pinned[block] = bytes;
  return block;
}

bool is_pinned(const void* start, size_t bytes) {
  const auto* const first = static_cast<const std::byte*>(start);
  auto block = memory().pinned.upper_bound(first);
  if (block == memory().pinned.begin()) return false;
  --block;
  return first + bytes <= block->first + block->second;
}

}  // namespace mock
