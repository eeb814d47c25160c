// The thresholds of the CUDA back end. They do not depend on the model of GPU, so neither does the order of a sum.
#pragma once

#include <cstddef>
#include <cstdint>

namespace weft::jit::tuning {

// ---- Fusing loops that one thread block runs in turn ----

// A single thread block runs a whole fusion group if that takes no longer than the grid launches that it saves. The
// cost is in elements, and each barrier between two loops counts as kPointsWorthABarrier of them.
constexpr double kMostSerialCost = 8192;
constexpr double kPointsWorthABarrier = 256;
// Each block takes whole rows through a fusion group if the rows are this short, or are enough to fill a GPU.
constexpr double kMostPointsInUnit = 8192;
constexpr int64_t kUnitsThatFill = 256;

// ---- What is stored ----

// A launch lets temporaries of this many bytes lie side by side, since each further launch costs as much as moving 10
// MB.
constexpr int64_t kMostBytesSideBySide = int64_t{256} << 20;
// A matmul's operand is recomputed, by an extra pass over memory, only once this much is kept for the backward pass.
constexpr int64_t kFewestBytesForExtraPass = int64_t{8} << 30;
// A GPU does about ten ops while it moves a byte, but does them meanwhile, so they count for less.
constexpr int64_t kOpsPerByte = 32;
constexpr int64_t kOpsPerCachedLoad = 4;
// This bounds the search for values to compute again, and the growth of a loop.
constexpr size_t kMostRematerializedTerms = 96;

// ---- Generated device kernels ----

// Limits the IR instructions of the loops that share a device kernel, which needs as many registers as its largest
// loop, and whose compile time is superlinear. Each loop counts kInstructionsInAnyLoop more, for its indexing.
constexpr size_t kMostInstructionsInDeviceKernel = 1500;
constexpr size_t kInstructionsInAnyLoop = 20;
// A loop with more lines may need over half of the registers, so its device kernel asks for fewer resident blocks.
constexpr int64_t kLongLoopLines = 120;
// A loop with fewer points takes no longer than a launch, so it gets the code that compiles fastest and is most shared.
constexpr int64_t kFewestPointsInLargeLoop = 1 << 16;
// These bound the time to compile when large loops come in many sizes, as ragged pieces or a growing sequence do.
constexpr size_t kMostSpecializedInRegion = 8;
constexpr size_t kMostSpecializedInPlan = 256;
// Eight 16-bit elements make the widest load. Each lane copies the body and holds an element of each array, and past
// these limits that takes too many registers. A total of columns holds a running sum beside its own, and a partial one.
constexpr int kMostLanes = 8;
constexpr int64_t kMostInstructionsInLanes = 512;
constexpr int64_t kMostBytesInLanes = 192;
constexpr int64_t kRegisterCopiesOfTotal = 3;
// A shorter row that is not a whole number of vectors would leave many lanes idle.
constexpr int64_t kFewestVectorsInRaggedRow = 8;
// In a transposing loop, a warp takes this many rows, so that it uses a whole sector of float32 along them.
constexpr int kPatchRows = 8;
// An address takes two registers, so with more ports each is read from the table where it is needed.
constexpr size_t kMostPortsInRegisters = 16;
// How far a reduction is unrolled.
constexpr int kMostUnrolledSteps = 4;
constexpr int64_t kMostUnrolledInstructions = 160;

// ---- Grid sizes ----

// kBlocksThatFill occupies the largest GPUs. Past kMostBlocks, a grid-stride loop is cheaper than more blocks.
constexpr int64_t kBlocksThatFill = 512;
constexpr int64_t kMostBlocks = 8192;
// Ragged pieces share kMostBlocks, but each keeps this many in case it turns out to be the large one.
constexpr int64_t kFewestBlocksForRaggedJob = 16;
// Once there are enough blocks, a thread takes up to this many steps of a fusion group, to amortise its setup.
constexpr int64_t kMostStepsPerThread = 8;
// The same for a lone loop.
constexpr int64_t kRoundsPerBlock = 4;
// Threads that are side by side read this many adjacent elements, which is a cache line of 16-bit ones.
constexpr int64_t kCoalescedElements = 64;
// A sum is split over blocks only while each thread keeps this many terms, to repay combining the parts.
constexpr int64_t kFewestTermsPerThread = 8;

// ---- Matmul, scan, sort and compaction ----

// A matmul within these limits on multiply-adds and on its inner dim takes less time than a grid launch.
constexpr int64_t kMostTermsInSmallMatmul = int64_t{1} << 22;
constexpr int64_t kLongestSumInSmallMatmul = 512;
// This many small matmuls are faster in one grid launch of weft's own device kernel than in a cuBLASLt call each.
constexpr size_t kFewestMatmulsToGroup = 4;
// cuBLASLt batches over one dim, so other batch dims take a call for each index. Past this many, one grid launch wins.
constexpr int64_t kMostCallsForOneMatmul = 16;
// A 16-bit matmul's rows are padded to a multiple of 16 bytes, if it is large enough to repay copying an operand.
constexpr int64_t kPaddedMultiple = 8;
constexpr int64_t kShortestPaddedDim = 32;
constexpr int64_t kFewestTermsInPaddedMatmul = int64_t{1} << 28;
// With less than this for each block, a pass that totals the parts first would cost more than it saves.
constexpr int64_t kElementsPerPart = 2048;
// One thread scans a line this short faster than a block can, with its barriers.
constexpr int64_t kShortScannedLine = 64;
// A merge sort makes its first runs by rank counting. That takes time in proportion to the run length, and saves a grid
// launch for each doubling. So a small sort, which is bound by launch overhead, starts with longer runs.
constexpr int64_t kMostElementsInSmallSort = 1 << 16;
constexpr int64_t kFirstRunOfSmallSort = 512;
constexpr int64_t kFirstRunOfLargeSort = 64;

// ---- Attention ----

// The fused kernel shares out only heads and queries. So a few queries over many keys, as in a decoder's step with a
// long cache, are faster as matmuls, whose scores are small.
constexpr int64_t kFewestFusedQueries = 16;
constexpr int64_t kMostKeysForFewQueries = 512;
// A warp holds rows of this many bytes in its registers, with their sums.
constexpr int64_t kWidestFusedHeadBytes = 256;

// ---- Compiling ----

// A program takes NVRTC about as long to begin as this much generated text does to compile.
constexpr size_t kFewestBytesInProgram = 2048;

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
// A plan keeps a layout, with its graph, for each set of sizes that it has lately run at, within these limits.
constexpr size_t kMostKeptLayouts = 256;
constexpr size_t kMostKeptCommands = 32768;
// Capturing a graph costs as much as many runs, so it waits until this many consecutive runs could have replayed one.
constexpr int64_t kRunsBeforeCapture = 3;
// A graph bakes in a library call's addresses. If those change twice within kRunsBetweenRareMoves runs, the call is
// left out of the graph until they have been steady for kRunsBeforeReturn.
constexpr int64_t kRunsBetweenRareMoves = 32;
constexpr int64_t kRunsBeforeReturn = 512;

}  // namespace weft::jit::tuning
