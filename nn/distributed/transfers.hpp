// The messages themselves, between plain buffers. The ranks have agreed on the shapes.
#pragma once

#include <span>

#include "weft/external_op.hpp"

namespace weft::distributed::transfer {

using Source = HostBuffer<const std::byte>;
using Target = HostBuffer<std::byte>;
using Counts = std::span<const int64_t>;  // Of rows, by rank.

// MPI counts in ints. This throws unless `rows` rows like the buffer's can be counted so, and the bytes of one.
void check_countable(const Source& like, int64_t rows);

void sum(const Source& own, const Target& result);
void broadcast(const Source& own, const Target& result, int root);
void gather_rows(const Source& own, const Target& whole, Counts counts);
// The whole may have no more elements than an int can count.
void sum_and_scatter_rows(const Source& whole, const Target& own, Counts counts);
void exchange_rows(const Source& sent, Counts sent_counts, const Target& received, Counts received_counts);
// Sends to the rank that is `step` further on. With no rank that far back, it receives zeros.
void shift(const Source& sent, const Target& received, int step, bool is_periodic);

}  // namespace weft::distributed::transfer
