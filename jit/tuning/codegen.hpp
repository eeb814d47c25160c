// The thresholds of CPU code generation. A loop is cached by its IR and instruction set, apart from any plan, so these
// cannot vary with the rest of a Target.
#pragma once

#include <cstdint>

namespace weft::jit::tuning {

// Limits on an unrolled body, in machine instructions, roughly. Beyond them, decoding and compiling cost more than the
// overlap gains. The first is for interleaved copies, and the second for a whole row with no loop.
constexpr int64_t kLongestInterleavedBody = 800;
constexpr int64_t kLongestStraightRow = 512;
// A spill costs less than stalling on a long dependency chain. So if a body has kLongChain instructions for each
// register that it needs, its interleaved copies may ask for kMostOverbooking times the registers that exist.
constexpr int64_t kLongChain = 3;
constexpr int kMostOverbooking = 2;
// Out-of-order execution overlaps the rows of a shorter body without help.
constexpr int64_t kShortestBodyToInterleaveRows = 12;
// A few rows that are the fields of a record are unrolled, up to this many IR instructions, to move whole vectors.
constexpr int64_t kLongestBodyOfFields = 512;
// A value in memory is worth a register if it is read again within this many instructions.
constexpr int32_t kReuseDistance = 8;
// In bytes. The processor's own prefetcher falls behind a long body, and stops at each page. This is a few rows ahead,
// even of wide rows, so the lines are fetched only as far as the L2 cache.
constexpr int kPrefetchDistance = 16384;
// A transposing copy with fewer rows or columns would not fill one block of the transpose kernel.
constexpr int64_t kShortestTransposed = 8;
// A shorter row of 8- or 16-bit elements would not fill a vector if they were packed.
constexpr int64_t kShortestPackedRow = 64;
// The interpreter runs each instruction on up to this many elements, which is enough to hide the cost of dispatch.
constexpr int64_t kLongestStrip = 128;

}  // namespace weft::jit::tuning
