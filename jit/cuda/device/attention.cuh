// FlashAttention-2 on tensor cores. Each warp owns some rows of one head, which stay in its registers, and the other
// sequences stream past them through shared memory. The scores are never stored.
//
//   pass             owns             streams          gives
//   forward          queries          keys, values     the output, and each query's softmax shift and factor
//   query_gradient   queries, dO      keys, values     dQ
//   key_gradients    keys, values     queries, dO      dK and dV
//
// Two backward passes compute the scores twice. But neither adds to another block's results, so they need no atomics.
//
// A Form has T, the dtype; kWidth, of a head; kTiles, of 16 rows, that a warp owns; kStreamedRows in shared memory at a
// time, and kPartRows of those in registers; kIsAligned, if every row is dense and begins on 16 bytes; kIsCausal; Mask,
// its element or void; kHasDropout; and kHasManyDraws, if dropout needs several blocks of the random stream.

constexpr int kAttentionWarps = 4;
constexpr int kAttentionThreads = kAttentionWarps * kWarp;
constexpr float kLog2E = 1.4426950408889634F;

// One head of an operand.
struct Matrix {
  i64 address, row_stride, column_stride;

  template <class T>
  INLINE T element(i64 row, i64 column) const {
    return at<T>(address, row * row_stride + column * column_stride);
  }
};

// The words are: the batch, the heads, the queries and the keys; and then for each of these arrays, its address and its
// strides along batch, heads, rows and columns. A result is dense, as [batch, rows, heads, width].
enum AttentionArray {
  kQuery,
  kKey,
  kValue,
  kScale,
  kMask,
  kKey0,
  kKey1,
  kThreshold,
  kKeptFactor,
  kGradient,
  kShift,
  kFactor,
  kDelta,
  kResult
};

template <class Form>
struct Attention {
  using T = typename Form::T;
  static constexpr int kTiles = Form::kTiles;
  static constexpr int kWidth = Form::kWidth;
  static constexpr int kRows = Form::kStreamedRows;
  static constexpr int kPartRows = Form::kPartRows;
  static constexpr int kWarpRows = 16 * kTiles;
  static constexpr int kBlockRows = kAttentionWarps * kWarpRows;
  static constexpr int kElementBytes = sizeof(T);
  static constexpr int kRowBytes = kWidth * kElementBytes;
  static constexpr int kPitch = kRowBytes + 16;  // The padding puts neighbouring rows in different banks.
  static constexpr int kSteps = kRowBytes / 32;
  static constexpr bool kHasMask = !kIsSame<typename Form::Mask, void>;

  using Owned = u32[kTiles][kSteps][4];
  using Scores = float[kTiles][kPartRows / 8][4];
  using Sums = float[kTiles][kWidth / 8][4];

  // The rows of two sequences, and if the first is the queries, their shifts, factors and deltas.
  struct alignas(16) Stage {
    u8 rows[2][kRows * kPitch];
    float statistics[3][kRows];
  };

  INLINE Attention(const i64* words, int head_number, int first_block_row)
      : words(words), head_number(head_number), queries(words[2]), keys(words[3]), block_row(first_block_row) {
    warp_row = block_row + static_cast<int>(threadIdx.x / kWarp) * kWarpRows;
    scale = number<float>(kScale);
    if constexpr (kHasMask) mask = matrix<typename Form::Mask>(kMask);
  }

  // ---- Operands ----

  INLINE i64 batch() const { return static_cast<u32>(head_number) / static_cast<u32>(words[1]); }
  INLINE i64 head() const { return head_number - batch() * words[1]; }

  template <class Element>
  INLINE Matrix matrix(AttentionArray array) const {
    const i64* const own = words + 4 + 5 * array;
    return {own[0] + (batch() * own[1] + head() * own[2]) * static_cast<i64>(sizeof(Element)), own[3], own[4]};
  }

  template <class Number>
  INLINE Number number(AttentionArray array) const {
    return at<Number>(words[4 + 5 * array], 0);
  }

  INLINE static int lane() { return threadIdx.x % kWarp; }
  // Where this thread's sum `i` of a product lies: in the owned rows, and among the product's 8 columns.
  INLINE int row_of(int tile, int i) const { return warp_row + 16 * tile + lane() / 4 + 8 * (i / 2); }
  INLINE static int column_of(int i) { return 2 * (lane() % 4) + i % 2; }

  INLINE static u32 word_at(const Matrix& source, int row, int word) {
    if (Form::kIsAligned) return at<u32>(source.address + row * source.row_stride * kElementBytes, word);
    T elements[4 / kElementBytes];
    for (int i = 0; i < 4 / kElementBytes; ++i) elements[i] = source.element<T>(row, word * (4 / kElementBytes) + i);
    u32 bits;
    memcpy(&bits, elements, sizeof bits);
    return bits;
  }

  INLINE void load_owned(Owned& owned, AttentionArray array, int length) const {
    const Matrix source = matrix<T>(array);
#pragma unroll
    for (int i = 0; i < kTiles * kSteps * 4; ++i) {
      const int tile = i / (kSteps * 4), step = i / 4 % kSteps, part = i % 4;
      const int row = row_of(tile, 2 * (part % 2));
      owned[tile][step][part] = row < length ? word_at(source, row, 8 * step + 4 * (part / 2) + lane() % 4) : 0;
    }
  }

  // Rows beyond `length` are zeros.
  INLINE static void load_rows(u8* target, const Matrix& source, int first, int length) {
    constexpr int kChunks = kRowBytes / 16;
#pragma unroll
    for (int round = 0; round < (kRows * kChunks + kAttentionThreads - 1) / kAttentionThreads; ++round) {
      const u32 i = round * kAttentionThreads + threadIdx.x;
      if (kRows * kChunks % kAttentionThreads != 0 && i >= kRows * kChunks) break;
      const int row = first + i / kChunks, chunk = i % kChunks;
      u8* const place = target + i / kChunks * kPitch + 16 * chunk;
      if constexpr (Form::kIsAligned) {
        copy_async<16>(place,
                       source.address + smaller(row, length - 1) * source.row_stride * kElementBytes + 16 * chunk,
                       row < length ? 16 : 0);
      } else {
        for (int word = 0; word < 4; ++word) {
          const u32 bits = row < length ? word_at(source, row, 4 * chunk + word) : 0;
          memcpy(place + 4 * word, &bits, sizeof bits);
        }
      }
    }
  }

  // Calls work(stage, row in the stage, row in the sequence) for each part of rows [first, end) of two sequences. The
  // next stage is copied meanwhile.
  template <bool kStreamsQueries, class Work>
  INLINE void stream(int first, int end, const Work& work) const {
    __shared__ Stage stages[2];
    const Matrix sequences[2] = {matrix<T>(kStreamsQueries ? kQuery : kKey),
                                 matrix<T>(kStreamsQueries ? kGradient : kValue)};
    const int length = kStreamsQueries ? queries : keys;
    // Each of the first three warps copies one statistic.
    const int warp = threadIdx.x / kWarp;
    const Matrix statistic = kStreamsQueries ? matrix<float>(static_cast<AttentionArray>(kShift + warp % 3)) : Matrix();
    const auto load = [&](Stage& stage, int start) {
      if (start >= end) return;
      load_rows(stage.rows[0], sequences[0], start, length);
      load_rows(stage.rows[1], sequences[1], start, length);
      if (!kStreamsQueries || warp >= 3) return;
#pragma unroll
      for (int round = 0; round < kRows / kWarp; ++round) {
        const int row = round * kWarp + lane();
        copy_async<4>(&stage.statistics[warp][row],
                      statistic.address + smaller(start + row, length - 1) * statistic.row_stride * 4,
                      start + row < length ? 4 : 0);
      }
    };
    __syncthreads();
    load(stages[0], first);
#pragma unroll 1
    for (int start = first, turn = 0; start < end; start += kRows, turn ^= 1) {
      wait_for_copies();
      __syncthreads();
      load(stages[turn ^ 1], start + kRows);
#pragma unroll 1
      for (int part = 0; part < kRows && start + part < end; part += kPartRows) work(stages[turn], part, start + part);
    }
  }

  // ---- Products ----

  // A float is split into two TF32 numbers, whose three largest products keep about 21 of its 24 bits.
  INLINE static void multiply_add(float (&sums)[4], const u32 (&a)[4], u32 b0, u32 b1) {
    if constexpr (kIsSame<T, float>) {
      const auto high = [](u32 bits) { return (bits + 0x1000U) & 0xffffe000U; };
      const auto low = [&](u32 bits) { return bit_cast<u32>(bit_cast<float>(bits) - bit_cast<float>(high(bits))); };
      mma<T>(sums, {low(a[0]), low(a[1]), low(a[2]), low(a[3])}, high(b0), high(b1));
      mma<T>(sums, {high(a[0]), high(a[1]), high(a[2]), high(a[3])}, low(b0), low(b1));
      mma<T>(sums, {high(a[0]), high(a[1]), high(a[2]), high(a[3])}, high(b0), high(b1));
    } else {
      mma<T>(sums, a, b0, b1);
    }
  }

  // Adds the dot product of each owned row with each of a part's rows.
  INLINE static void add_dot_products(Scores& scores, const Owned& owned, const u8* rows) {
    const u8* const own_row = rows + (lane() % 8 + lane() / 16 * 8) * kPitch + lane() / 8 % 2 * 16;
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
#pragma unroll
      for (int n = 0; n < kPartRows / 8; n += 2) {
        u32 b[4];
        load_matrices<false>(b, own_row + 8 * n * kPitch + 32 * step);
#pragma unroll
        for (int tile = 0; tile < kTiles; ++tile) {
          multiply_add(scores[tile][n], owned[tile][step], b[0], b[1]);
          multiply_add(scores[tile][n + 1], owned[tile][step], b[2], b[3]);
        }
      }
    }
  }

  // Adds a part's rows, weighted. The sums of one product lie in the registers just as the next needs its operand.
  INLINE static void add_weighted_rows(Sums& sums, const Scores& weights, const u8* rows) {
    if constexpr (kIsSame<T, float>) {
      // Tensor cores round their sums toward zero, so each part begins a new one.
      const u8* const own_element = rows + column_of(0) * kPitch + lane() / 4 * 4;
#pragma unroll
      for (int i = 0; i < kWidth / 8 * kTiles; ++i) {
        const int d = i / kTiles, tile = i % kTiles;
        float part[4] = {};
#pragma unroll
        for (int n = 0; n < kPartRows / 8; ++n) {
          const auto weight = [&](int which) { return bit_cast<u32>(weights[tile][n][which]); };
          const u32* const b = static_cast<const u32*>(static_cast<const void*>(own_element + 8 * n * kPitch + 32 * d));
          multiply_add(part, {weight(0), weight(2), weight(1), weight(3)}, b[0], b[kPitch / 4]);
        }
#pragma unroll
        for (int which = 0; which < 4; ++which) sums[tile][d][which] += part[which];
      }
    } else {
      const u8* const own_row = rows + lane() % 16 * kPitch + lane() / 16 * 16;
#pragma unroll
      for (int n = 0; n < kPartRows / 8; n += 2) {
        u32 a[kTiles][4];
#pragma unroll
        for (int i = 0; i < 4 * kTiles; ++i) {
          const float* const pair = &weights[i / 4][n + i % 4 / 2][2 * (i % 2)];
          a[i / 4][i % 4] = round_pair(T(), pair[0], pair[1]);
        }
#pragma unroll
        for (int d = 0; d < kWidth / 8; d += 2) {
          u32 b[4];
          load_matrices<true>(b, own_row + 8 * n * kPitch + 16 * d);
#pragma unroll
          for (int tile = 0; tile < kTiles; ++tile) {
            mma<T>(sums[tile][d], a[tile], b[0], b[1]);
            mma<T>(sums[tile][d + 1], a[tile], b[2], b[3]);
          }
        }
      }
    }
  }

  // Calls visit(sum, tile, which 8 columns, which of the thread's four).
  template <int kColumns, class Visit>
  INLINE static void for_each(float (&sums)[kTiles][kColumns][4], const Visit& visit) {
#pragma unroll
    for (int i = 0; i < kTiles * kColumns * 4; ++i) {
      const int tile = i / (4 * kColumns), n = i / 4 % kColumns;
      visit(sums[tile][n][i % 4], tile, n, i % 4);
    }
  }

  // ---- Scores ----

  // The scaled and masked scores of the owned rows with a part that begins at row `first`.
  template <bool kOwnsQueries>
  INLINE void find_scores(Scores& scores, const Owned& owned, const u8* rows, int first) const {
    add_dot_products(scores, owned, rows);
    for_each(scores, [&](float& score, int, int, int) { score *= scale; });
    const int last_key = kOwnsQueries ? first + kPartRows - 1 : warp_row + kWarpRows - 1;
    const int first_query = kOwnsQueries ? warp_row : first;
    if (!kHasMask && last_key < keys && !(Form::kIsCausal && last_key > first_query)) return;
    for_each(scores, [&](float& score, int tile, int n, int i) {
      const int streamed = first + 8 * n + column_of(i);
      const int query = kOwnsQueries ? row_of(tile, i) : streamed;
      const int key = kOwnsQueries ? streamed : row_of(tile, i);
      bool is_seen = key < keys && !(Form::kIsCausal && key > query);
      if constexpr (kIsSame<typename Form::Mask, bool>) {
        is_seen = is_seen && query < queries && mask.element<bool>(query, key);
      } else if constexpr (kHasMask) {
        if (is_seen && query < queries) score += mask.element<float>(query, key);
      }
      if (!is_seen) score = minus_infinity();
    });
  }

  INLINE static float minus_infinity() { return bit_cast<float>(0xff800000U); }
  INLINE static float exponential(float difference) { return power_of_two(difference * kLog2E); }

  // What dropout multiplies a probability by. The draws are those of ops/attention_operator.cpp.
  INLINE float kept(int query, int key) const {
    if constexpr (!Form::kHasDropout) return 1;
    u32 key0 = number<u32>(kKey0), key1 = number<u32>(kKey1);
    u32 row = static_cast<u32>(head_number) * queries + query;
    if constexpr (Form::kHasManyDraws) {
      const u32 rows_in_block = (1ULL << 32) / (keys < 2 ? 2 : keys);
      const u32 block = row / rows_in_block;
      row -= block * rows_in_block;
      if (block != 0) key0 = random_bits(block, key0, key1);
      key1 += block;
    }
    const int drawn = random_bits(row * keys + key, key0, key1) & 0xffffff;
    return drawn < number<int>(kThreshold) ? 0 : number<float>(kKeptFactor);
  }

  // Over the four lanes that share a row.
  template <class Op>
  INLINE static float across_row(Op op, float value) {
    value = op(value, __shfl_xor_sync(~0U, value, 1));
    return op(value, __shfl_xor_sync(~0U, value, 2));
  }

  // ---- Results ----

  INLINE i64 result_elements(int length) const { return words[0] * words[1] * length * kWidth; }

  template <class Factor>
  INLINE void store(i64 first_element, int length, Sums& sums, const Factor& factor_of) const {
    const i64 row_stride = words[1] * kWidth;
    const i64 start =
        words[4 + 5 * kResult] + (first_element + batch() * length * row_stride + head() * kWidth) * kElementBytes;
    for_each(sums, [&](float& sum, int tile, int d, int i) {
      if (i % 2 != 0 || row_of(tile, i) >= length) return;
      const i64 address = start + (row_of(tile, i) * row_stride + 8 * d + column_of(i)) * kElementBytes;
      const float low = sum * factor_of(tile, i / 2), high = sums[tile][d][i + 1] * factor_of(tile, i / 2);
      if constexpr (kIsSame<T, float>) {
        at<float>(address, 0) = low;
        at<float>(address, 1) = high;
      } else {
        at<u32>(address, 0) = round_pair(T(), low, high);
      }
    });
  }

  // ---- The passes ----

  INLINE int keys_seen_by_block() const { return Form::kIsCausal ? smaller(keys, block_row + kBlockRows) : keys; }
  INLINE bool owns_queries_that_see(int key) const {
    return warp_row < queries && !(Form::kIsCausal && key >= warp_row + kWarpRows);
  }

  // The softmax is online: when a row's maximum grows, what it has summed so far is scaled down. The output is followed
  // by each query's shift and factor, as floats in [batch, heads, queries, 2].
  INLINE void forward() const {
    Owned query;
    load_owned(query, kQuery, queries);
    Sums output = {};
    float most[kTiles][2], total[kTiles][2] = {};
#pragma unroll
    for (int i = 0; i < 2 * kTiles; ++i) most[i / 2][i % 2] = minus_infinity();
    const auto shift_for = [](float maximum) { return maximum == minus_infinity() ? 0 : maximum; };

    stream<false>(0, keys_seen_by_block(), [&](const Stage& stage, int part, int first) {
      if (!owns_queries_that_see(first)) return;
      Scores scores = {};
      find_scores<true>(scores, query, stage.rows[0] + part * kPitch, first);
      float shift[kTiles][2], shrink[kTiles][2];
#pragma unroll
      for (int i = 0; i < 2 * kTiles; ++i) shift[i / 2][i % 2] = most[i / 2][i % 2];
      for_each(scores,
               [&](float& score, int tile, int, int i) { shift[tile][i / 2] = fmaxf(shift[tile][i / 2], score); });
#pragma unroll
      for (int i = 0; i < 2 * kTiles; ++i) {
        const int tile = i / 2, half = i % 2;
        const float maximum = across_row([](float a, float b) { return fmaxf(a, b); }, shift[tile][half]);
        shift[tile][half] = shift_for(maximum);
        shrink[tile][half] = exponential(most[tile][half] - shift[tile][half]);
        most[tile][half] = maximum;
        total[tile][half] *= shrink[tile][half];
      }
      for_each(output, [&](float& sum, int tile, int, int i) { sum *= shrink[tile][i / 2]; });
      for_each(scores, [&](float& score, int tile, int n, int i) {
        score = exponential(score - shift[tile][i / 2]);
        total[tile][i / 2] += score;
        score *= kept(row_of(tile, i), first + 8 * n + column_of(i));
      });
      add_weighted_rows(output, scores, stage.rows[1] + part * kPitch);
    });

    const i64 statistics = words[4 + 5 * kResult] + result_elements(queries) * kElementBytes;
#pragma unroll
    for (int i = 0; i < 2 * kTiles; ++i) {
      float& factor = total[i / 2][i % 2];
      factor = across_row(Add(), factor);
      factor = factor == 0 ? 1 : 1 / factor;
      const int row = row_of(i / 2, 2 * (i % 2));
      if (row >= queries || lane() % 4 != 0) continue;
      at<float>(statistics, 2 * (i64{head_number} * queries + row)) = shift_for(most[i / 2][i % 2]);
      at<float>(statistics, 2 * (i64{head_number} * queries + row) + 1) = factor;
    }
    store(0, queries, output, [&](int tile, int half) { return total[tile][half]; });
  }

  INLINE void query_gradient() const {
    Owned query, gradient;
    load_owned(query, kQuery, queries);
    load_owned(gradient, kGradient, queries);
    float shift[kTiles][2], factor[kTiles][2], delta[kTiles][2];
#pragma unroll
    for (int i = 0; i < 2 * kTiles; ++i) {
      const int row = smaller(row_of(i / 2, 2 * (i % 2)), queries - 1);
      shift[i / 2][i % 2] = matrix<float>(kShift).template element<float>(row, 0);
      factor[i / 2][i % 2] = matrix<float>(kFactor).template element<float>(row, 0);
      delta[i / 2][i % 2] = matrix<float>(kDelta).template element<float>(row, 0);
    }
    Sums sums = {};
    stream<false>(0, keys_seen_by_block(), [&](const Stage& stage, int part, int first) {
      if (!owns_queries_that_see(first)) return;
      Scores scores = {}, d_probabilities = {};
      add_dot_products(d_probabilities, gradient, stage.rows[1] + part * kPitch);
      find_scores<true>(scores, query, stage.rows[0] + part * kPitch, first);
      for_each(scores, [&](float& score, int tile, int n, int i) {
        const float d_probability = d_probabilities[tile][n][i] * kept(row_of(tile, i), first + 8 * n + column_of(i));
        score = exponential(score - shift[tile][i / 2]) * factor[tile][i / 2] * (d_probability - delta[tile][i / 2]);
      });
      add_weighted_rows(sums, scores, stage.rows[0] + part * kPitch);
    });
    store(0, queries, sums, [&](int, int) { return scale; });
  }

  // dK is followed by dV. A query beyond the end has a factor of 0.
  INLINE void key_gradients() const {
    Owned key, value;
    load_owned(key, kKey, keys);
    load_owned(value, kValue, keys);
    Sums d_keys = {}, d_values = {};
    stream<true>(Form::kIsCausal ? block_row : 0, queries, [&](const Stage& stage, int part, int first) {
      if (warp_row >= keys || (Form::kIsCausal && first + kPartRows <= warp_row)) return;
      Scores scores = {}, d_scores = {};
      add_dot_products(d_scores, value, stage.rows[1] + part * kPitch);
      find_scores<false>(scores, key, stage.rows[0] + part * kPitch, first);
      for_each(scores, [&](float& score, int tile, int n, int i) {
        const int query = 8 * n + column_of(i);
        const float probability =
            exponential(score - stage.statistics[0][part + query]) * stage.statistics[1][part + query];
        const float multiplier = kept(first + query, row_of(tile, i));
        d_scores[tile][n][i] = probability * (d_scores[tile][n][i] * multiplier - stage.statistics[2][part + query]);
        score = probability * multiplier;
      });
      add_weighted_rows(d_values, scores, stage.rows[1] + part * kPitch);
      add_weighted_rows(d_keys, d_scores, stage.rows[0] + part * kPitch);
    });
    store(0, keys, d_keys, [&](int, int) { return scale; });
    store(result_elements(keys), keys, d_values, [](int, int) { return 1.0F; });
  }

  const i64* words;
  int head_number, queries, keys, block_row, warp_row;
  float scale;
  Matrix mask;
};

enum class AttentionPass { forward, query_gradient, key_gradients };

// Under a causal mask, the last queries and the first keys have the most work, so their blocks go first.
template <class Form, AttentionPass kPass>
INLINE void attend(const Job& job) {
  constexpr bool kOwnsKeys = kPass == AttentionPass::key_gradients;
  // The words are read again where they are needed, which leaves the registers to the products.
  const auto row_blocks = [&] {
    return ceil_div(static_cast<int>(job.words[kOwnsKeys ? 3 : 2]), Attention<Form>::kBlockRows);
  };
#pragma unroll 1
  for (u32 item = job.block; item < job.words[0] * job.words[1] * row_blocks(); item += job.blocks) {
    int row_block = item;
    const int head = take(row_block, static_cast<int>(job.words[0] * job.words[1]));
    if (!kOwnsKeys) row_block = row_blocks() - 1 - row_block;
    const Attention<Form> attention(job.words, head, row_block * Attention<Form>::kBlockRows);
    if constexpr (kPass == AttentionPass::forward) attention.forward();
    if constexpr (kPass == AttentionPass::query_gradient) attention.query_gradient();
    if constexpr (kOwnsKeys) attention.key_gradients();
  }
}
