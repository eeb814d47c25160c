// The hand-written CUDA in jit/cuda/device/, as text, and the constants that the host must share with it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace weft::jit::cuda {

// Each file needs only those before it.
enum class DeviceFile : uint8_t {
  jobs,
  elements,
  loops,
  reductions,
  scans,
  sorts,
  scatters,
  matmuls,
  sizes,
  tensor_cores,
  short_matmuls,
  attention
};
constexpr size_t kDeviceFileCount = 12;

// By file.
extern const std::array<const char*, kDeviceFileCount> kDeviceCode;

constexpr int kThreads = 256;
constexpr int kWarp = 32;
constexpr int kVectorBytes = 16;  // The widest load or store.
constexpr int kMatmulTile = 64;
constexpr int kShortMatmulTile = 128;
constexpr int kSortEntryBytes = 16;
using ShortTable = std::array<int64_t, 96>;

enum class Formula : uint8_t { load, add_terms, floor_div, min, max };

}  // namespace weft::jit::cuda
