// Scans, and the stream compaction built on them. A long scan is cut into parts and takes two passes: the first
// totals each part, and the second scans each part, starting from the totals before it.

// An inclusive scan across the block. Every thread must call this, and also receives the block's `total`.
template <class Op = Add, class T>
INLINE T block_scan(T value, T& total, T identity = 0) {
  __shared__ T warp_totals[kThreads / kWarp];
  const int lane = threadIdx.x % kWarp;
  const int warp = threadIdx.x / kWarp;
  for (int distance = 1; distance < kWarp; distance *= 2) {
    const T earlier = __shfl_up_sync(~0U, value, distance);
    if (lane >= distance) value = Op()(earlier, value);
  }
  if (lane == kWarp - 1) warp_totals[warp] = value;
  __syncthreads();
  total = identity;
  for (int other = 0; other < kThreads / kWarp; ++other) {
    if (other == warp) value = Op()(total, value);
    total = Op()(total, warp_totals[other]);
  }
  __syncthreads();
  return value;
}

// The total of `term(i)` for i in [first, end). Every thread calls it.
template <class T, class Op = Add, class Term>
INLINE T block_total(i64 first, i64 end, const Term& term, T identity = 0) {
  T own = identity;
  for (i64 i = first + threadIdx.x; i < end; i += kThreads) own = Op()(own, static_cast<T>(term(i)));
  T total;
  block_scan<Op>(own, total, identity);
  return total;
}

struct Part {
  INLINE Part(i64 length, i64 part, i64 parts)
      : first(smaller(length, part * ceil_div(length, parts))), end(smaller(length, first + ceil_div(length, parts))) {}

  i64 first, end;
};

// The words are: the grid of lines; their length; the source and its stride; the target and its stride; the parts of
// a line, or 0 for a thread to each; where their totals are; and whether this pass only totals them.
template <class T, class Wide, class Op>
INLINE void scan_lines(const Job& job) {
  const Grid<2> lines{job.words};
  const i64* const words = lines.end();
  const i64 length = words[0], parts = words[5], totals = words[6];
  if (length == 0) return;
  i64 offsets[2];
  const auto source = [&](i64 i) { return static_cast<Wide>(at<T>(words[1], offsets[0] + i * words[2])); };
  const auto store = [&](i64 i, Wide value) { at<T>(words[3], offsets[1] + i * words[4]) = static_cast<T>(value); };
  // Every prefix has the line's first element, so taking that again changes no minimum or maximum.
  const auto line_identity = [&] { return kIsSame<Op, Add> ? Wide(0) : kIsSame<Op, Mul> ? Wide(1) : source(0); };

  if (parts == 0) {
    for (i64 line = job.thread(); line < lines.count(); line += job.threads()) {
      lines.locate(line, offsets);
      Wide total = line_identity();
      for (i64 i = 0; i < length; ++i) store(i, total = Op()(total, source(i)));
    }
    return;
  }
  for (i64 task = job.block; task < lines.count() * parts; task += job.blocks) {
    lines.locate(task / parts, offsets);
    const Wide identity = line_identity();
    const Part part(length, task % parts, parts);
    if (words[7] != 0) {
      const Wide total = block_total<Wide, Op>(part.first, part.end, source, identity);
      if (threadIdx.x == 0) at<Wide>(totals, task) = total;
      continue;
    }
    Wide before =
        block_total<Wide, Op>(task - task % parts, task, [&](i64 i) { return at<Wide>(totals, i); }, identity);
    for (i64 first = part.first; first < part.end; first += kThreads) {
      const i64 i = first + threadIdx.x;
      Wide total;
      const Wide prefix = block_scan<Op>(i < part.end ? source(i) : identity, total, identity);
      if (i < part.end) store(i, Op()(before, prefix));
      before = Op()(before, total);
    }
  }
}

enum class Selection { compact, positions, spread };

// The words are: the wide rows; the packed rows; a row's elements; the source, the mask and the target; where the
// parts' counts are; and whether this pass only counts. Each block is a part.
template <class T, Selection kKind>
INLINE void select_rows(const Job& job) {
  __shared__ i64 packed_row_of[kThreads];  // Or -1.
  const i64* const words = job.words;
  const i64 packed_rows = words[1], width = words[2], source = words[3], target = words[5], counts = words[6];
  const auto is_selected = [&](i64 row) { return at<u8>(words[4], row); };
  const auto count_of = [&](i64 other) { return at<i64>(counts, other); };
  const Part part(words[0], job.block, job.blocks);
  if (words[7] != 0) {
    const i64 count = block_total<i64>(part.first, part.end, is_selected);
    if (threadIdx.x == 0) at<i64>(counts, job.block) = count;
    return;
  }

  i64 before = block_total<i64>(0, job.block, count_of);
  for (i64 first = part.first; first < part.end; first += kThreads) {
    const i32 selects = first + threadIdx.x < part.end ? is_selected(first + threadIdx.x) : 0;
    i32 count;
    const i64 own_place = before + block_scan(selects, count) - 1;
    packed_row_of[threadIdx.x] = selects != 0 && own_place < packed_rows ? own_place : -1;
    before += count;
    __syncthreads();
    for (i64 i = threadIdx.x; i < smaller<i64>(kThreads, part.end - first) * width; i += kThreads) {
      i64 row = i;
      const i64 column = take(row, width);
      const i64 place = packed_row_of[row];
      if constexpr (kKind == Selection::spread) {
        at<T>(target, first * width + i) = place < 0 ? T(0) : at<T>(source, place * width + column);
      } else if (place >= 0) {
        at<T>(target, place * width + column) =
            kKind == Selection::positions ? static_cast<T>(first + row) : at<T>(source, first * width + i);
      }
    }
  }
  if (kKind == Selection::spread) return;

  const i64 selected = before + block_total<i64>(job.block + 1, job.blocks, count_of);
  for (i64 i = selected * width + job.thread(); i < packed_rows * width; i += job.threads()) at<T>(target, i) = T(0);
}
