// The thresholds of the graph rewrites. They are the same for every target.
#pragma once

#include <cstddef>
#include <cstdint>

namespace weft::jit::tuning {

// ---- Cutting the consumers of a cat at its pieces' boundaries ----

// A pass may add this many nodes for each node of the graph, and this many more. So compile time stays linear.
constexpr int64_t kCutsPerNode = 16;
constexpr int64_t kSpareCuts = 4096;
// Cuts multiply across nested cats. Past these limits a cat is stored, and its consumers read it whole.
constexpr int kDeepestCut = 3;
constexpr int64_t kMostCrossedCells = 64;
constexpr size_t kMostFlattenedPieces = 1024;
// Many tiny pieces run faster as one loop over a stored cat than as a loop each.
constexpr int64_t kFewCells = 16;
constexpr int64_t kSmallestWorthwhileCell = 256;
// A cat that is broadcast widely costs little to store, and cutting it would multiply the loops over the large result.
constexpr int64_t kFewBroadcastCells = 4;
constexpr int64_t kWideBroadcast = 64;
// A matmul's operand of up to this many bytes, or with narrower pieces, is cheaper to copy into a cat than to multiply
// piece by piece.
constexpr int64_t kLargestCopiedOperand = int64_t{256} << 10;
constexpr int64_t kNarrowestOperandPiece = 16;
// The search for the input behind a view gives up after this many views, so that it takes constant time.
constexpr int kDeepestView = 8;
// Slices that may overlap are added as layers, each as large as the whole tensor. Past this many, a scatter is cheaper.
constexpr int kMostOverlappingLayers = 3;

// ---- Computing under a mask, in place of compacting the selected rows ----

// Compacting a row this long is one copy, and the other rows are never read. That wins if under one row in kSparseShare
// is selected, or if the compacted rows are needed anyway. Shorter rows cost more to pick out than to compute on.
constexpr int64_t kLongSelectedRow = 64;
constexpr int64_t kSparseShare = 8;
// Limits the attempts to leave no value computed both compacted and under the mask. Each is a pass over the graph.
constexpr int kMostPredicationAttempts = 3;

// ---- Skipping the rows that nothing reads ----

// The multiply-adds of the smallest matmul that is worth copying its selected rows for.
constexpr int64_t kFewestSkippedProducts = int64_t{1} << 20;
// A node is computed once for each selection of it. With more, it is computed whole.
constexpr size_t kMostSelections = 4;

// ---- Sums of matmuls ----

// A sum of fewer matmuls is added up tile by tile, in cache. A longer one is faster as one matmul of two cats.
constexpr size_t kFewestMergedMatmuls = 8;

// A matmul's batch dims are merged if that keeps this many times as many threads busy.
constexpr double kLeastGainToMergeBatch = 1.4;

// ---- Narrow operands of matmuls ----

// Widening a smaller matrix in the matmul costs more in calls than it saves.
constexpr int64_t kFewestNarrowElements = 2048;
// An element counts once more for each time that it is multiplied this often, since the calls then matter less.
constexpr int64_t kReadsWorthAWidening = 4;
// An operand that more matmuls read, as a recurrent weight is, is better widened and packed once.
constexpr int kMostNarrowUses = 4;

// ---- A scatter as a gather ----

// The map of rows takes some passes over 8 bytes for each, so a row must be much longer. The result must be too large
// for the L2 cache.
constexpr int64_t kShortestSparseRow = 64;
constexpr int64_t kFewestSparseBytes = int64_t{1} << 20;

// ---- Split-K: a small weight's gradient is a sum of matmuls, one for each chunk of rows ----

// Limits the weight's elements, whose float32 sums must stay in a 32 KiB L1 cache.
constexpr int64_t kMostChunkedSums = 8192;
// Adding a chunk's result must cost little beside reading its rows, so it reads this many elements for each sum.
constexpr int64_t kReadsForEachSum = 3;
// A chunk needs enough rows for an efficient matmul, but not many more, since blocks are cut only between chunks.
constexpr int64_t kFewestRowsInChunk = 32;
constexpr int64_t kMostRowsInChunk = 128;
// With fewer chunks, the whole batch is about as small as a block.
constexpr int64_t kFewestChunks = 4;
// With this many chunks for each thread, it does not matter that they share out unevenly.
constexpr int64_t kManyChunksPerThread = 8;

// ---- Proofs about symbolic sizes ----

// Limits on the depth and the steps of one search. A proof that is not found only costs an optimisation.
constexpr int kLongestProof = 32;
constexpr int kMostProofSteps = 96;
// Failed searches are slow. Once a graph has used up its steps, each proof gets only a few, so compile time stays
// linear.
constexpr int64_t kSpareProofSteps = 2048;
constexpr int64_t kSpareProofStepsPerNode = 4;
constexpr int kFewestProofSteps = 4;
// Cost models take a symbol to be at least this. Code that suits a large size loses little on a small one.
constexpr int64_t kLeastPlanningSize = 32;

}  // namespace weft::jit::tuning
