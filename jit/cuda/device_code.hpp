// The hand-written CUDA in jit/cuda/device/, as text, and the constants that the host must share with it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace weft::jit::cuda {

// Each file needs only those before it.
enum class DeviceFile : uint8_t { jobs, elements, loops, reductions, scans, sorts, scatters, matmuls, sizes };
constexpr size_t kDeviceFileCount = 9;

// By file.
extern const std::array<const char*, kDeviceFileCount> kDeviceCode;

constexpr int kThreads = 256;
constexpr int kWarp = 32;
constexpr int kLanes = 4;
constexpr int kMatmulTile = 64;
constexpr int kSortEntryBytes = 16;
using ShortTable = std::array<int64_t, 96>;

enum class Formula : uint8_t { load, add_terms, floor_div, min, max };

}  // namespace weft::jit::cuda
