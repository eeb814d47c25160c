// Reductions along rows, columns or everything. Their order depends only on the sizes, so they are repeatable.

// One thread's part of one result.
template <class Op, class T>
struct Total {
  T identity;
  T value = identity;
  T finished = identity;
  int length = 0;

  // A float sum restarts every 256 terms, since rounding error grows with the length of a chain of additions.
  INLINE void add(T term) {
    value = Op()(value, term);
    if (!kIsSame<T, float> || !kIsSame<Op, Add> || ++length < 256) return;
    finished = Op()(finished, value);
    value = identity;
    length = 0;
  }

  INLINE void end_run() { value = Op()(finished, value); }
};

INLINE i64* exchange_words() {
  __shared__ i64 words[kThreads];
  return words;
}

template <class T>
INLINE i64 to_word(T value) {
  i64 word = 0;
  memcpy(&word, &value, sizeof(T));
  return word;
}

// How the threads of a job share its results. A block takes a tile of results at a time, and `group` of its threads
// share each one. Neighbouring threads read neighbouring elements: terms of a row, or results of columns. When results
// are few, `parts` blocks share each tile, and the last to finish combines their totals.
struct Team {
  // The words are: the group; the parts; and if those are many, where their totals and their counters are.
  INLINE Team(const i64* words, const Job& job, bool is_along_rows, i64 results)
      : words(words), group(static_cast<int>(words[0])), parts(static_cast<int>(words[1])) {
    width = kThreads / group;
    const int thread = threadIdx.x;
    column = is_along_rows ? thread / group : thread % width;
    slice = is_along_rows ? thread % group : thread / width;
    slice_step = is_along_rows ? 1 : width;
    part = job.block % parts;
    first_tile = job.block / parts;
    tile_step = job.blocks / parts;
    tiles = ceil_div(results, width);
  }

  INLINE i64 result(i64 tile) const { return tile * width + column; }
  INLINE i64 first_term() const { return part * group + slice; }
  INLINE i64 term_step() const { return parts * group; }

  // Every thread must call this. It returns true in the one thread that holds a result's final totals.
  template <class... Totals>
  INLINE bool finish(i64 tile, Totals&... totals) const {
    (combine(totals), ...);
    if (parts == 1) return slice == 0;

    const i64 first_place = tile * static_cast<i64>(sizeof...(Totals));
    i64 place = first_place;
    (publish(place++, totals), ...);
    if (!is_last_part(tile)) return false;
    place = first_place;
    (collect(place++, totals), ...);
    return slice == 0;
  }

  template <class Op, class T>
  INLINE void combine(Total<Op, T>& total) const {
    total.end_run();
    const int end = slice_step * group;
#pragma unroll 1
    for (int distance = slice_step; distance < smaller(end, kWarp); distance *= 2)
      total.value = Op()(total.value, __shfl_xor_sync(~0U, total.value, distance));
    const int across_warps = slice_step > kWarp ? slice_step : kWarp;
    if (end <= across_warps) return;

    exchange_words()[threadIdx.x] = to_word(total.value);
    __syncthreads();
#pragma unroll 1
    for (int distance = across_warps; slice == 0 && distance < end; distance += across_warps)
      total.value = Op()(total.value, from_word<T>(exchange_words()[threadIdx.x + distance]));
    __syncthreads();
  }

  INLINE volatile i64& total_of(i64 place, int from_part) const {
    return at<i64>(words[2], (place * parts + from_part) * width + column);
  }

  template <class Op, class T>
  INLINE void publish(i64 place, const Total<Op, T>& total) const {
    if (slice == 0) total_of(place, part) = to_word(total.value);
  }

  // A counter wraps to 0 as its last part arrives, ready for the next launch.
  INLINE bool is_last_part(i64 tile) const {
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0) exchange_words()[0] = atomicInc(&at<u32>(words[3], tile), parts - 1);
    __syncthreads();
    const bool is_last = exchange_words()[0] == parts - 1;
    __syncthreads();
    __threadfence();
    return is_last;
  }

  template <class Op, class T>
  INLINE void collect(i64 place, Total<Op, T>& total) const {
    total = {total.identity};
#pragma unroll 1
    for (int from = slice; from < parts; from += group) total.add(from_word<T>(total_of(place, from)));
    combine(total);
  }

  const i64* words;
  int group, parts, width, column, slice, slice_step, part;
  int first_tile, tile_step;
  i64 tiles;
};
