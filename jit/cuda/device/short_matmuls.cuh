// A matmul of 16-bit operands on tensor cores, for pieces whose sizes only the device knows. Its words are those of
// matmuls.cuh. Each operand has dense rows that begin on 16 bytes, along either of its dims.

constexpr int kShortTile = 128;  // A block's results are this many each way. Each of its 2 x 4 warps has 64 x 32.
constexpr int kShortDepth = 32;

// What a block has of one operand: kShortTile lines by kShortDepth of the inner dim, in the order of its memory.
template <bool kIsDenseInDepth>
struct alignas(16) ShortPanel {
  static constexpr int kRows = kIsDenseInDepth ? kShortTile : kShortDepth;
  static constexpr int kChunks = (kIsDenseInDepth ? kShortDepth : kShortTile) / 8;
  static constexpr int kPitch = 16 * kChunks + 16;  // The padding puts neighbouring rows in different banks.

  // Beyond the matrix it holds zeros.
  INLINE void load(i64 start, i64 row_stride, int lines, int depths) {
    const int rows = kIsDenseInDepth ? lines : depths, columns = kIsDenseInDepth ? depths : lines;
#pragma unroll
    for (int round = 0; round < kRows * kChunks / kThreads; ++round) {
      const u32 i = round * kThreads + threadIdx.x;
      const int row = i / kChunks, column = i % kChunks * 8;
      const bool exists = row < rows && column < columns;
      copy_async<16>(bytes + row * kPitch + 2 * column, exists ? start + 2 * (row * row_stride + column) : start,
                     exists ? 2 * smaller(columns - column, 8) : 0);
    }
  }

  // 16 lines by 16 of the depth, as mma() takes its first operand.
  INLINE void fragment(u32 (&words)[4], int line, int depth) const {
    const int lane = threadIdx.x % kWarp;
    line += lane / 8 % 2 * 8;
    depth += lane / 16 * 8;
    load_matrices<!kIsDenseInDepth>(
        words, bytes + ((kIsDenseInDepth ? line : depth) + lane % 8) * kPitch + 2 * (kIsDenseInDepth ? depth : line));
  }

  u8 bytes[kRows * kPitch];
};

template <class In, class Out, bool kLeftIsDenseInDepth, bool kRightIsDenseInDepth>
INLINE void multiply_short(const Job& job) {
  __shared__ ShortPanel<kLeftIsDenseInDepth> left[2];
  __shared__ ShortPanel<kRightIsDenseInDepth> right[2];
  const Grid<3> batch{job.words};
  const i64* const words = batch.end();
  // As references, these leave the registers to the sums.
  const i64 &m = words[0], &n = words[1], &k = words[2];
  const i64 *a = words + 3, *b = words + 6, *c = words + 9;
  const int lane = threadIdx.x % kWarp, warp = threadIdx.x / kWarp;
  const int warp_row = warp / 4 * 64, warp_column = warp % 4 * 32;

#pragma unroll 1
  for (i64 tile = job.block; tile < batch.count() * ceil_div(m, kShortTile) * ceil_div(n, kShortTile);
       tile += job.blocks) {
    i64 rest = tile;
    const i64 column = take(rest, ceil_div(n, kShortTile)) * kShortTile;
    const i64 row = take(rest, ceil_div(m, kShortTile)) * kShortTile;
    const int rows = smaller<i64>(m - row, kShortTile), columns = smaller<i64>(n - column, kShortTile);
    i64 offsets[3];
    batch.locate(rest, offsets);
    const i64 left_start = a[0] + 2 * (offsets[0] + row * a[1]), right_start = b[0] + 2 * (offsets[1] + column * b[2]);
    const auto load = [&](int turn, i64 first) {
      if (first >= k) return;
      const int depths = smaller<i64>(k - first, kShortDepth);
      left[turn].load(left_start + 2 * first * a[2], a[kLeftIsDenseInDepth ? 1 : 2], rows, depths);
      right[turn].load(right_start + 2 * first * b[1], b[kRightIsDenseInDepth ? 2 : 1], columns, depths);
    };

    float sums[4][4][4] = {};
    __syncthreads();
    load(0, 0);
    int turn = 0;
#pragma unroll 1
    for (i64 first = 0; first < k; first += kShortDepth, turn ^= 1) {
      wait_for_copies();
      __syncthreads();
      load(turn ^ 1, first + kShortDepth);
      if (warp_row >= rows || warp_column >= columns) continue;
#pragma unroll
      for (int depth = 0; depth < kShortDepth; depth += 16) {
        u32 across[2][4];
        right[turn].fragment(across[0], warp_column, depth);
        right[turn].fragment(across[1], warp_column + 16, depth);
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          u32 down[4];
          left[turn].fragment(down, warp_row + 16 * i, depth);
#pragma unroll
          for (int j = 0; j < 4; ++j) mma<In>(sums[i][j], down, across[j / 2][j % 2], across[j / 2][j % 2 + 2]);
        }
      }
    }

    const i64 bias = words[12], row_stride = c[1], column_stride = c[2];
    const i64 start = c[0] + (offsets[2] + row * row_stride + column * column_stride) * static_cast<i64>(sizeof(Out));
#pragma unroll
    for (int own = 0; own < 8; ++own) {
      const int x = warp_column + own / 2 * 8 + lane % 4 * 2 + own % 2;
      if (x >= columns) continue;
      const float added = bias == 0 ? -0.0F : widen(at<Out>(bias, column + x));
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        const int y = warp_row + 8 * i + lane / 4;
        if (y < rows)
          at<Out>(start, y * row_stride + x * column_stride) =
              cast<Out>(sums[i / 2][own / 2][i % 2 * 2 + own % 2] + added);
      }
    }
  }
}
