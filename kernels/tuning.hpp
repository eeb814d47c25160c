// The thresholds of the CPU's library kernels. Those that decide the order of a sum must not depend on the caches, so
// that a result has the same bits on every processor with the same instruction set.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

#include "kernels/memory.hpp"

namespace weft::kernels::tuning {

// ---- Matmul ----

// The steps of k in one block. A strip of a then stays in the L1 cache. It decides the order of the sums.
constexpr int64_t kMaxDepth = 256;
// A strided a is copied this many rows at a time: enough to repay packing b again, in about 1 MiB of scratch.
constexpr int64_t kCopiedRows = 1020;
// However short a is, this many columns of b are packed at a time, to spread the cost of each call of the tiles.
constexpr int64_t kFewestPackedColumns = 128;
// A c that tiles cannot store to is computed in blocks of this size, which stay in the L2 cache until they are copied.
constexpr int64_t kStagedRows = 96;
constexpr int64_t kStagedColumns = 256;
// The elements of a vector that a matrix-vector multiply keeps in the L1 cache. It decides the order of the sums.
constexpr int64_t kVectorLength = 4096;
// Up to this many rows are multiplied as dot products, which prefetch about this far ahead. If they read b twice, they
// take this much of it at a time.
constexpr int64_t kMostDotRows = 16;
constexpr int64_t kDotsPrefetchBytes = 1024;
constexpr int64_t kDotsBlockBytes = int64_t{64} << 10;
// A narrow b is widened this many elements at a time, which stay in the L2 cache beside their packed form.
constexpr int64_t kWidenedElements = 32768;
// For few rows and a row-major b, such a block has only this many steps of k.
constexpr int64_t kFlatDepth = 32;
// Up to this many rows times a row-major b sweep along b's rows if those are this long, since tiles that walk down it
// would defeat the prefetcher. For several rows, b must also be too large for the L2 cache.
constexpr int64_t kMostAxpyRows = 8;
constexpr int64_t kLongRowBytes = 1024;
constexpr int64_t kFewestSweptBytes = int64_t{512} << 10;
// A sweep prefetches this far ahead, and its sums take this much of the L1 cache.
constexpr int64_t kAxpyPrefetchBytes = 512;
constexpr int64_t kAxpySumBytes = int64_t{16} << 10;
// An operand this large is not in the L2 cache, so while one block of it is multiplied, the next is prefetched.
constexpr int64_t kFewestPrefetchedOperandBytes = int64_t{512} << 10;
// A strip of shorter rows is one short run of memory, which the processor prefetches by itself.
constexpr int64_t kShortestPrefetchedRowBytes = 256;
// The rows of a matrix that the processor prefetches at once.
constexpr int64_t kStreams = 8;
// In vector multiply-adds. A tile that is one vector wide makes a load for each, and so is slower.
constexpr double kLoneVectorCost = 1.5;
// Computing the transpose of c takes a copy, so it must promise this much gain.
constexpr double kLeastGainToTranspose = 1.1;
// An implicit GEMM tabulates the offsets of this many rows and steps at a time, which bounds its tables. The rows are a
// multiple of the usual heights of a tile, 6 and 12.
constexpr int64_t kIndirectRows = 1020;
constexpr int64_t kIndirectSteps = 4096;
// It takes fewer pixels of narrow images, down to about this many, until what it widens for them fits the L2 cache.
constexpr int64_t kFewestWidenedPixels = 64;
constexpr int64_t kWidenedStretch = 65536;
// A transpose takes this many rows of its target in a pass, so that the pages that it writes stay in the TLB. Rows that
// share a set or two of the L1 cache must be no more than those hold.
constexpr int64_t transposed_band_rows(int64_t row_bytes) {
  return row_bytes % (kCacheWayBytes / 2) == 0 ? 2 * kCacheWays : 256;
}

// ---- Copies, scatter and compaction ----

// Waking a thread takes about as long as copying this much.
constexpr int64_t kLeastCopiedBytesPerThread = int64_t{512} << 10;

// Every thread of a scatter reads all of the indices, so each needs this much to move.
constexpr int64_t kLeastScatteredBytesPerThread = int64_t{512} << 10;
// Threads own ranges of a scatter's target that are about this long, so that few cache lines are shared.
constexpr uint64_t kOwnedBytes = 2048;
// A scatter prefetches its target this many rows ahead.
constexpr int64_t kScatteredRowsAhead = 8;
// Prefetching more of a block's gathered rows would push the first out of the L2 cache.
constexpr int64_t kMostPrefetchedBytes = int64_t{128} << 10;
// Less than this is done before another thread would have begun.
constexpr int64_t kLeastCompactedBytesPerTask = int64_t{256} << 10;
// Several tasks for each thread even out a mask that selects more in some parts than in others.
constexpr int64_t kCompactionTasksPerThread = 4;

// ---- Sort ----

// Up to this many keys for each lane of a vector, comparing every pair with no branch is fastest.
constexpr size_t kMostRankedKeysPerLane = 20;
// Up to this many of the least keys of a short line are found by one pass each.
constexpr size_t kMostPasses = 8;
// With fewer keys for each one that is wanted, it is faster to sort them all than to select.
constexpr size_t kLeastKeysPerSelected = 4;
// With this many, few keys pass the threshold so far, and one scan that branches on it is fastest.
constexpr size_t kLeastKeysPerStreamed = 100;
// Keys that agree in this many leading bits are few, so a radix sort leaves them to be compared.
constexpr int kMostKeyBits = 33;
// The counts of a radix sort's digit, or of a counting sort's keys, should stay in cache with the lines being filled.
constexpr int kMostDigitBits = 11;
constexpr size_t kMostCountedKeys = size_t{1} << 16;

// ---- Threads ----

// How long a thread spins before it sleeps. Waking one costs as much as a small kernel, so a helper waits out the
// recording between two steps.
constexpr std::chrono::milliseconds kHelperPatience{2};
constexpr std::chrono::milliseconds kCallerPatience{1};
// A spinning thread yields this often, in case the one that it waits for needs its core.
constexpr int kSpinsPerYield = 256;

}  // namespace weft::kernels::tuning
