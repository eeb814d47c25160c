// A stable merge sort with one thread per element. Each finds its element's output index: in the first pass by counting
// the smaller keys of a short run, and in later passes by a binary search of the run being merged with.

struct alignas(16) SortEntry {
  u64 key;
  i64 index;
};

// Keys are in the order of their elements. The zeros are equal, and every NaN is above every number.
template <class T>
INLINE u64 sort_key(T x) {
  constexpr u64 kSign = 1ULL << 63;
  if constexpr (kIsFloat<T>) {
    if (x != x) return ~0ULL;
    if (x == 0) return kSign;
    u64 bits = 0;
    memcpy(&bits, &x, sizeof(T));
    bits <<= 64 - 8 * sizeof(T);
    return (bits & kSign) != 0 ? ~bits : bits | kSign;
  } else {
    return static_cast<u64>(static_cast<i64>(x)) ^ kSign;
  }
}

// How many of a sorted run's keys go before `key`.
INLINE i64 count_before(i64 entries, i64 first, i64 count, u64 key, bool ties_go_before) {
  i64 low = 0;
  for (i64 high = count; low < high;) {
    const i64 middle = (low + high) / 2;
    const u64 other = at<SortEntry>(entries, first + middle).key;
    if (other < key || (other == key && ties_go_before)) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

// The words are: the grid of lines; their length; the source and its stride; the target and its stride; a mask that
// reverses the keys or not; the length of the runs that this pass makes; the entries that it reads, or 0 if it is the
// first; and those that it writes, or 0 if it is the last.
template <class T>
INLINE void sort_lines(const Job& job) {
  const Grid<2> lines{job.words};
  const i64* const words = lines.end();
  const i64 length = words[0], run = words[6], from = words[7], to = words[8];
  const i64 elements = lines.count() * length;
  for (i64 element = job.thread(); element < elements; element += job.threads()) {
    i64 line = element;
    const i64 own = take(line, length);
    i64 offsets[2];
    lines.locate(line, offsets);
    const i64 start = own & -run;
    const i64 end = smaller(length, start + run);

    SortEntry entry;
    i64 place = start;
    if (from == 0) {
      const auto key_at = [&](i64 i) { return sort_key(at<T>(words[1], offsets[0] + i * words[2])) ^ words[5]; };
      entry = {key_at(own), own};
      for (i64 other = start; other < end; ++other) {
        const u64 key = key_at(other);
        place += key < entry.key || (key == entry.key && other < own) ? 1 : 0;
      }
    } else {
      entry = at<SortEntry>(from, element);
      const i64 middle = smaller(end, start + run / 2);
      const i64 base = line * length;
      place = own < middle ? own + count_before(from, base + middle, end - middle, entry.key, false)
                           : start + own - middle + count_before(from, base + start, middle - start, entry.key, true);
    }

    if (to == 0) {
      at<i64>(words[3], offsets[1] + place * words[4]) = entry.index;
    } else {
      at<SortEntry>(to, line * length + place) = entry;
    }
  }
}
