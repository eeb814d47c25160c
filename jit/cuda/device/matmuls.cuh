// A tiled matmul for what cuBLAS cannot do: integers, unsupported strides and sizes that only the device knows. It also
// runs many small matmuls in one grid launch.

constexpr int kTile = 64;
constexpr int kTileDepth = 16;
constexpr int kPerThread = 4;  // Each thread has this many rows by this many columns.

INLINE float multiply_add(float a, float b, float sum) { return fmaf(a, b, sum); }
INLINE double multiply_add(double a, double b, double sum) { return fma(a, b, sum); }
template <class T>
INLINE T multiply_add(T a, T b, T sum) {
  return Add()(Mul()(a, b), sum);
}

// Fills panel[depth][line], with zeros beyond the matrix. Neighbouring threads take neighbouring elements.
template <class In, class T>
INLINE void load_panel(T (&panel)[kTileDepth][kTile + 1], i64 matrix, i64 start, i64 line_stride, i64 depth_stride,
                       i64 lines, i64 depths) {
#pragma unroll
  for (int round = 0; round < kTile * kTileDepth / kThreads; ++round) {
    const int i = round * kThreads + threadIdx.x;
    const int line = depth_stride == 1 ? i / kTileDepth : i % kTile;
    const int depth = depth_stride == 1 ? i % kTileDepth : i / kTile;
    const bool exists = line < lines && depth < depths;
    panel[depth][line] = exists ? widen(at<In>(matrix, start + line * line_stride + depth * depth_stride)) : T(0);
  }
}

// The words are: the grid of the batch; m, n and k; for each of a, b and c, its address and its two strides; and the
// address of the bias, or 0.
template <class In, class Out>
INLINE void multiply(const Job& job) {
  using T = decltype(widen(In()));
  constexpr int kSpacing = kTile / kPerThread;
  __shared__ T left[kTileDepth][kTile + 1];
  __shared__ T right[kTileDepth][kTile + 1];
  const Grid<3> batch{job.words};
  const i64* const words = batch.end();
  const i64 m = words[0], n = words[1], k = words[2];
  const i64 *a = words + 3, *b = words + 6, *c = words + 9;
  const int own_row = threadIdx.x / kSpacing, own_column = threadIdx.x % kSpacing;

  const i64 tiles = batch.count() * ceil_div(m, kTile) * ceil_div(n, kTile);
  for (i64 tile = job.block; tile < tiles; tile += job.blocks) {
    i64 rest = tile;
    const i64 column = take(rest, ceil_div(n, kTile)) * kTile;
    const i64 row = take(rest, ceil_div(m, kTile)) * kTile;
    i64 offsets[3];
    batch.locate(rest, offsets);

    T sums[kPerThread][kPerThread] = {};
    for (i64 first = 0; first < k; first += kTileDepth) {
      load_panel<In>(left, a[0], offsets[0] + row * a[1] + first * a[2], a[1], a[2], m - row, k - first);
      load_panel<In>(right, b[0], offsets[1] + first * b[1] + column * b[2], b[2], b[1], n - column, k - first);
      __syncthreads();
      // Rows and columns beyond the result are not worth computing, when a whole warp has only those.
      const int depths = row + own_row < m && column + own_column < n ? smaller<i64>(kTileDepth, k - first) : 0;
#pragma unroll 4
      for (int depth = 0; depth < depths; ++depth) {
#pragma unroll
        for (int i = 0; i < kPerThread; ++i) {
#pragma unroll
          for (int j = 0; j < kPerThread; ++j) {
            sums[i][j] =
                multiply_add(left[depth][own_row + i * kSpacing], right[depth][own_column + j * kSpacing], sums[i][j]);
          }
        }
      }
      __syncthreads();
    }

#pragma unroll
    for (int i = 0; i < kPerThread; ++i) {
#pragma unroll
      for (int j = 0; j < kPerThread; ++j) {
        const i64 y = row + own_row + i * kSpacing, x = column + own_column + j * kSpacing;
        if (y >= m || x >= n) continue;
        const T sum = words[12] == 0 ? sums[i][j] : Add()(sums[i][j], widen(at<Out>(words[12], x)));
        at<Out>(c[0], offsets[2] + y * c[1] + x * c[2]) = cast<Out>(sum);
      }
    }
  }
}
