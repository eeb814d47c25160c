// The thresholds of the CUDA back end. They do not depend on the model of GPU, so neither does the order of a sum.
#pragma once

#include <cstddef>
#include <cstdint>

namespace weft::jit::tuning {

// ---- Fusing loops that one thread block runs in turn ----

// A single thread block runs a whole fusion group if that takes no longer than the grid launches that it saves. The
// cost is in elements, and each barrier between two loops counts as kPointsWorthABarrier of them.
constexpr double kMostSerialCost = 32768;
constexpr double kPointsWorthABarrier = 1024;
// Each block takes whole rows through a fusion group if the rows are this short, or are enough to fill a GPU.
constexpr double kMostPointsInUnit = 8192;
constexpr int64_t kUnitsThatFill = 256;

// ---- Generated device kernels ----

// Limits the IR instructions of the loops that share a device kernel, which needs as many registers as its largest
// loop, and whose compile time is superlinear. Each loop counts kInstructionsInAnyLoop more, for its indexing.
constexpr size_t kMostInstructionsInDeviceKernel = 1500;
constexpr size_t kInstructionsInAnyLoop = 20;
// A loop with more lines may need over half of the registers, so its device kernel asks for fewer resident blocks.
constexpr int64_t kLongLoopLines = 120;
// Vector loads make four copies of the body. With more instructions or arrays, those take too many registers.
constexpr size_t kLongestVectorBody = 128;
constexpr int64_t kMostVectorPorts = 16;
// A shorter row that is not a whole number of vectors would leave many lanes idle.
constexpr int64_t kShortestRaggedRow = 16;
// A short scalar reduction is unrolled, since a thread needs several loads under way to keep memory busy.
constexpr size_t kLongestUnrolledReduction = 12;

// ---- Grid sizes ----

// kBlocksThatFill occupies the largest GPUs. Past kMostBlocks, a grid-stride loop is cheaper than more blocks.
constexpr int64_t kBlocksThatFill = 512;
constexpr int64_t kMostBlocks = 8192;
// Ragged pieces share kMostBlocks, but each keeps this many in case it turns out to be the large one.
constexpr int64_t kFewestBlocksForRaggedJob = 16;
// Once there are enough blocks, a thread takes up to this many steps of a fusion group, to amortise its setup.
constexpr int64_t kMostStepsPerThread = 4;
// A sum is split over blocks only while each thread keeps this many terms, to repay combining the parts.
constexpr int64_t kFewestTermsPerThread = 8;

// ---- Matmul, scan, sort and compaction ----

// A matmul within these limits on multiply-adds and on its inner dim takes less time than a grid launch.
constexpr int64_t kMostTermsInSmallMatmul = int64_t{1} << 22;
constexpr int64_t kLongestSumInSmallMatmul = 512;
// This many small matmuls are faster in one grid launch of weft's own device kernel than in a cuBLAS call each.
constexpr size_t kFewestMatmulsToGroup = 4;
// cuBLAS batches over one dim, and other batch dims take a call for each index. Past this many, one grid launch wins.
constexpr int64_t kMostCallsForOneMatmul = 16;
// With less than this for each block, a pass that totals the parts first would cost more than it saves.
constexpr int64_t kElementsPerPart = 2048;
// One thread scans a line this short faster than a block can, with its barriers.
constexpr int64_t kShortScannedLine = 64;
// A merge sort makes its first runs by rank counting. That takes time in proportion to the run length, and saves a grid
// launch for each doubling. So a small sort, which is bound by launch overhead, starts with longer runs.
constexpr int64_t kMostElementsInSmallSort = 1 << 16;
constexpr int64_t kFirstRunOfSmallSort = 512;
constexpr int64_t kFirstRunOfLargeSort = 64;

// ---- Memory for sizes that only the GPU knows ----

// Allocating for a size's bound saves a wait for the GPU. It may waste this many bytes, or this many times the largest
// buffer of known size, whichever is more.
constexpr int64_t kLeastSlackBytes = int64_t{32} << 20;
constexpr int64_t kSlackPerKnownByte = 4;
// Ragged buffers share an allocation until its size has this many terms. Each offset would be longer than the last.
constexpr size_t kMostTermsInSharedSize = 8;

// ---- CUDA graphs ----

// Launching a graph costs about as much as this many device kernels.
constexpr size_t kFewestCommandsInGraph = 3;
// Capturing a graph costs as much as many runs, so it waits until this many consecutive runs could have replayed one.
constexpr int64_t kRunsBeforeCapture = 3;
// A graph bakes in a cuBLAS call's addresses. If those change twice within kRunsBetweenRareMoves runs, the call is left
// out of the graph until they have been steady for kRunsBeforeReturn.
constexpr int64_t kRunsBetweenRareMoves = 32;
constexpr int64_t kRunsBeforeReturn = 512;

}  // namespace weft::jit::tuning
