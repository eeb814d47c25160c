// Reductions along rows, columns or everything. Their order depends only on the sizes, so they are repeatable.

// Rounding error grows with the length of a chain of additions, so a thread's sum restarts after this many steps.
constexpr int kStepsInRun = 64;

// One thread's part of kResults adjacent results.
template <class Op, class T, int kResults>
struct Total {
  INLINE explicit Total(T identity) : identity(identity) { clear(); }

  INLINE void clear() {
#pragma unroll
    for (int i = 0; i < kResults; ++i) run[i] = value[i] = identity;
  }

  INLINE void add(int result, T term) {
    T& total = kIsSame<T, float> && kIsSame<Op, Add> ? run[result] : value[result];
    total = Op()(total, term);
  }

  INLINE void end_run() {
    if constexpr (kIsSame<T, float> && kIsSame<Op, Add>) {
#pragma unroll
      for (int i = 0; i < kResults; ++i) {
        value[i] += run[i];
        run[i] = identity;
      }
    }
  }

  T identity;
  T run[kResults];
  T value[kResults];
};

// Arrays of one size share their memory.
template <class Word, int kCount>
INLINE Word* shared_words() {
  __shared__ Word words[kCount];
  return words;
}

// How the threads of a job share its results. A block takes a tile of results at a time, and `group` of its threads
// share each one. Neighbouring threads read neighbouring elements: terms of a row, or results of columns. When results
// are few, `parts` blocks share each tile, and the last to finish combines their totals.
template <class Index>
struct Team {
  // If there are several parts, the words say where their totals and their counters are.
  INLINE Team(const i64* words, int group, int parts, const Job& job, bool is_along_rows, Index results)
      : words(words), group(group), parts(parts) {
    width = kThreads / group;
    const u32 thread = threadIdx.x;
    column = is_along_rows ? thread / group : thread % width;
    slice = is_along_rows ? thread % group : thread / width;
    slice_step = is_along_rows ? 1 : width;
    part = static_cast<u32>(job.block) % parts;
    first_tile = static_cast<u32>(job.block) / parts;
    tile_step = static_cast<u32>(job.blocks) / parts;
    tiles = ceil_div(results, width);
  }

  INLINE Index result(Index tile) const { return tile * width + column; }
  INLINE Index first_term() const { return part * group + slice; }
  INLINE Index term_step() const { return parts * group; }
  // The steps of the run that begins at term `first`.
  INLINE int steps_in_run(Index first, Index terms) const {
    const u32 left = smaller<Index>(terms - first, kStepsInRun * term_step());
    return ceil_div(left, static_cast<u32>(term_step()));
  }

  // Every thread must call this. It returns true in the one thread that holds a result's final totals.
  template <class... Totals>
  INLINE bool finish(Index tile, Totals&... totals) const {
    const i64 first_place = tile * static_cast<i64>(sizeof...(Totals));
#pragma unroll 1
    for (bool has_all_parts = parts == 1;; has_all_parts = true) {
      (combine(totals), ...);
      if (has_all_parts) return slice == 0;
      i64 place = first_place;
      (publish(place++, totals), ...);
      if (!is_last_part(tile)) return false;
      (totals.clear(), ...);
#pragma unroll 2
      for (int from = slice; from < parts; from += group) {
        place = first_place;
        (collect(place++, from, totals), ...);
      }
    }
  }

  template <class Op, class T, int kResults>
  INLINE void combine(Total<Op, T, kResults>& total) const {
    const int end = slice_step * group;
    for (int distance = slice_step; distance < smaller(end, kWarp); distance *= 2) {
#pragma unroll
      for (int i = 0; i < kResults; ++i)
        total.value[i] = Op()(total.value[i], __shfl_xor_sync(~0U, total.value[i], distance));
    }
    const int across_warps = slice_step > kWarp ? slice_step : kWarp;
    if (end <= across_warps) return;

    using Word = decltype(word_of_size<sizeof(T)>());
    Word* const own = shared_words<Word, kResults * kThreads>() + threadIdx.x;
#pragma unroll
    for (int i = 0; i < kResults; ++i) own[i * kThreads] = bit_cast<Word>(total.value[i]);
    __syncthreads();
#pragma unroll 1
    for (int distance = across_warps; slice == 0 && distance < end; distance += across_warps) {
#pragma unroll
      for (int i = 0; i < kResults; ++i)
        total.value[i] = Op()(total.value[i], bit_cast<T>(own[i * kThreads + distance]));
    }
    __syncthreads();
  }

  // Each total has room for 8 bytes a result.
  template <class T, int kResults>
  INLINE volatile T& total_of(i64 place, int from_part, int result) const {
    return at<T>(words[0] + (place * parts + from_part) * width * kResults * 8, result * width + column);
  }

  template <class Op, class T, int kResults>
  INLINE void publish(i64 place, const Total<Op, T, kResults>& total) const {
    if (slice != 0) return;
#pragma unroll
    for (int i = 0; i < kResults; ++i) total_of<T, kResults>(place, part, i) = total.value[i];
  }

  // A counter wraps to 0 as its last part arrives, ready for the next launch.
  INLINE bool is_last_part(i64 tile) const {
    u32& arrived = *shared_words<u32, 1>();
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0) arrived = atomicInc(&at<u32>(words[1], tile), parts - 1);
    __syncthreads();
    const bool is_last = arrived == parts - 1;
    __threadfence();
    return is_last;
  }

  template <class Op, class T, int kResults>
  INLINE void collect(i64 place, int from_part, Total<Op, T, kResults>& total) const {
#pragma unroll
    for (int i = 0; i < kResults; ++i) {
      const T other = total_of<T, kResults>(place, from_part, i);
      total.value[i] = Op()(total.value[i], other);
    }
  }

  const i64* words;
  int group, parts, width, column, slice, slice_step, part;
  int first_tile, tile_step;
  Index tiles;
};
