// The direct method as gather, GEMM and scatter, as in sparse convolution. Each kernel offset has a list of the pairs
// of an input and an output pixel that it connects, and one matmul over that list. Padding is on no list, and neither
// are the gaps between the inputs of a strided transpose, so no zeros are multiplied. The loops, from the outside in:
//
//   output pixels, in blocks           their pairs are listed
//     input channels, in blocks        the input pixels are gathered, and widened
//       output channels, in panels     these filters are staged
//         kernel offsets               one matmul each
#include <cmath>
#include <cstring>

#include "jit/backend.hpp"
#include "kernels/matmul_narrow.hpp"
#include "kernels/memory.hpp"
#include "kernels/tuning.hpp"
#include "kernels/vectorised.hpp"
#include "ops/kernels/staged_filters.hpp"

namespace weft::ops::blockwise {
namespace {

using kernels::ceil_div;

constexpr int64_t kWord = sizeof(float);
constexpr int64_t kWordsInIndex = sizeof(int64_t) / kWord;
constexpr int64_t kHashedPixels = 4096;
constexpr int64_t kOutside = -1;

// The windows whose element at `offset` lies inside the image, and not in its padding.
int64_t windows_inside(const Axis& axis, int64_t offset, int64_t windows) {
  const int64_t start = (offset * axis.window.dilation) - axis.before;
  const auto windows_before = [&](int64_t index) {
    return std::min(ceil_div(std::max<int64_t>(index - start, 0), axis.window.stride), windows);
  };
  return windows_before(axis.extent_of(windows).constant()) - windows_before(0);
}

// The mean number of pairs for each output pixel, at the size hints.
double pairs_per_pixel(const Problem& problem) {
  double pairs = 1;
  for (int dim = 1; const Axis& axis : problem.axes) {
    int64_t along = 0;
    for (int64_t offset = 0; offset < axis.window.size; ++offset)
      along += windows_inside(axis, offset, positive_hint(problem.windows()[dim]));
    pairs *=
        static_cast<double>(std::max<int64_t>(along, 1)) / static_cast<double>(positive_hint(problem.outputs[dim++]));
  }
  return pairs;
}

// What is fixed when a plan is built. The offsets into scratch memory are in words.
struct GatherBlocking {
  GatherBlocking(const Problem& problem, const PartSize& size, const jit::Target& target)
      : problem(problem),
        isa(target.options.isa),
        multiplier(jit::multiplier_for(kFloat32, isa)),
        offsets(problem.kernel_offsets()),
        pairs(pairs_per_pixel(problem)),
        panel(kernels::round_up(std::min(size.outputs, target.gather_gemm.block_outputs), multiplier.tile_columns())) {
    const auto& tuning = target.gather_gemm;
    block_pixels = std::min<int64_t>(std::llround(tuning.block_pairs * static_cast<double>(offsets) / pairs),
                                     tuning.most_block_pixels);
    if (!size.may_grow) block_pixels = kernels::even_block(size.tiles, block_pixels, 1);
    slots = std::min(block_pixels * offsets, tuning.most_block_pixels);
    if (const Size all = trace::numel(ShapeRef(problem.inputs).slice(0, 3)); all.is_constant())
      slots = std::min(slots, all.constant() + offsets);
    block_inputs = kernels::even_block(size.inputs, std::min(tuning.block_inputs, tuning.block_weights / offsets),
                                       ScratchAllocator::kLineWords);
    slot_stride = ScratchAllocator::odd_stride(block_inputs);

    slot_of_pixel = scratch.reserve(kHashedPixels);
    pixel_in_slot = scratch.reserve(slots * kWordsInIndex);
    pair_counts = scratch.reserve(offsets * kWordsInIndex);
    pair_inputs = scratch.reserve(offsets * block_pixels * kWordsInIndex);
    pair_outputs = scratch.reserve(offsets * block_pixels);
    channel_offsets = scratch.reserve(block_inputs * kWordsInIndex);
    gathered = scratch.reserve(slots * slot_stride);
    filters = scratch.reserve(block_inputs * offsets * panel);
    spare_filters = scratch.reserve(block_inputs * offsets * panel);
    by_pixel = scratch.reserve(block_pixels * panel);
    by_pair = scratch.reserve(block_pixels * panel);
    // A longer sum is cut into even blocks, which may be shallower than those of a shorter one.
    const int64_t longest = std::max(block_pixels, block_inputs);
    const int64_t depth = std::min(longest, kernels::tuning::kMaxDepth);
    const kernels::Matrix rows{.row_stride = panel, .column_stride = 1};
    const kernels::Matmul largest{
        .m = longest, .n = panel, .k = depth, .a = {.row_stride = depth, .column_stride = 1}, .b = rows, .c = rows};
    matmul = scratch.reserve(multiplier.indirect_scratch_bytes(largest) / kWord);
  }

  Problem problem;
  kernels::Isa isa;
  const kernels::Multiplier& multiplier;
  int64_t offsets;
  double pairs;   // For each output pixel.
  int64_t panel;  // The output channels of one matmul.
  int64_t block_pixels = 0, block_inputs = 0;
  int64_t slots = 0, slot_stride = 0;  // A slot holds one gathered input pixel.

  ScratchAllocator scratch;
  int64_t slot_of_pixel = 0, pixel_in_slot = 0, pair_counts = 0, pair_inputs = 0, pair_outputs = 0, channel_offsets = 0;
  int64_t gathered = 0, filters = 0, spare_filters = 0, by_pixel = 0, by_pair = 0, matmul = 0;
};

// The pairs of one kernel offset, in one block.
struct Pairs {
  int64_t count = 0;
  int64_t* inputs = nullptr;   // The offset of each one's slot.
  int32_t* outputs = nullptr;  // Its pixel within the block.
};

// Calls `visit(to, from)` on the vectors, and then the elements, of `count` pairs of rows. `rows_at` finds a pair.
template <class RowsAt, class Visit>
void for_each_in_rows(kernels::Isa isa, int64_t count, int64_t width, const RowsAt& rows_at, const Visit& visit) {
  kernels::run_vectorised(isa, [=]<class Code>(Code) {
    constexpr int kLanes = Code::kVectorBytes / kWord;
    typename kernels::Vectors<float, kLanes>::Vector sum;
    typename kernels::Vectors<float, kLanes>::Vector term;
    for (int64_t row = 0; row < count; ++row) {
      const auto [to, from] = rows_at(row);
      int64_t column = 0;
      for (; column + kLanes <= width; column += kLanes) {
        std::memcpy(&sum, to + column, sizeof sum);
        std::memcpy(&term, from + column, sizeof term);
        visit(sum, term);
        std::memcpy(to + column, &sum, sizeof sum);
      }
      for (; column < width; ++column) visit(to[column], from[column]);
    }
  });
}

constexpr auto kAdd = [](auto& to, const auto& from) { to += from; };
constexpr auto kCopy = [](auto& to, const auto& from) { to = from; };

class GatherRun {
 public:
  GatherRun(const GatherBlocking& blocking, const Part& part, std::byte* scratch)
      : blocking_(blocking),
        part_(part),
        scratch_(scratch),
        staged_(blocking.problem, part.filters, blocking.isa, blocking.panel, array<float>(blocking.filters),
                array<float>(blocking.spare_filters)) {}

  void run() {
    std::fill_n(array<int32_t>(blocking_.slot_of_pixel), kHashedPixels, 0);
    for (int64_t channel = 0; channel < blocking_.block_inputs; ++channel)
      array<int64_t>(blocking_.channel_offsets)[channel] = channel;
    for (int64_t first = part_.tiles.first; first < part_.tiles.end();) {
      const Run pixels = list_pairs(first, kernels::even_block(part_.tiles.end() - first, blocking_.block_pixels, 1));
      part_.input_channels.for_each_block(blocking_.block_inputs, [&](Run inputs) {
        gather(inputs);
        part_.output_channels.for_each_block(blocking_.panel, [&](Run outputs) {
          blocking_.problem.is_gradient() ? sum_filters(pixels, inputs, outputs) : convolve(pixels, inputs, outputs);
        });
      });
      first = pixels.end();
    }
  }

 private:
  template <class T>
  T* array(int64_t offset) const {
    return reinterpret_cast<T*>(scratch_ + (offset * kWord));
  }
  kernels::Matrix matrix(int64_t offset, int64_t row_stride) const {
    return {.data = array<std::byte>(offset), .row_stride = row_stride, .column_stride = 1};
  }
  kernels::Matrix filters_at(int64_t offset) const {
    return matrix(blocking_.filters + (offset * blocking_.panel), blocking_.offsets * blocking_.panel);
  }
  Pairs pairs_of(int64_t offset) const {
    return {.count = array<int64_t>(blocking_.pair_counts)[offset],
            .inputs = array<int64_t>(blocking_.pair_inputs) + (offset * blocking_.block_pixels),
            .outputs = array<int32_t>(blocking_.pair_outputs) + (offset * blocking_.block_pixels)};
  }

  // Along one axis: the input that an output meets at this kernel offset.
  int64_t input_index(const Axis& axis, int64_t output, int64_t offset, int64_t extent) const {
    const int64_t shift = (offset * axis.window.dilation) - axis.before;
    int64_t index = (output * axis.window.stride) + shift;
    if (blocking_.problem.direction == Direction::transposed) {
      if ((output - shift) % axis.window.stride != 0) return kOutside;
      index = (output - shift) / axis.window.stride;
    }
    return index >= 0 && index < extent ? index : kOutside;
  }

  // A direct-mapped table finds a pixel that has a slot already. After a collision, it just gets a second one.
  int64_t slot_for(int64_t pixel) {
    auto* const pixels = array<int64_t>(blocking_.pixel_in_slot);
    int32_t& slot = array<int32_t>(blocking_.slot_of_pixel)[pixel % kHashedPixels];
    if (slot >= used_slots_ || pixels[slot] != pixel) {
      slot = used_slots_++;
      pixels[slot] = pixel;
    }
    return slot;
  }

  // Takes output pixels from `first` on, until it has `most` or the slots run out.
  Run list_pairs(int64_t first, int64_t most) {
    const auto& [down, across] = blocking_.problem.axes;
    const Images& inputs = part_.inputs;
    const Images& outputs = part_.outputs;
    auto* const counts = array<int64_t>(blocking_.pair_counts);
    std::fill_n(counts, blocking_.offsets, 0);
    used_slots_ = 0;
    int32_t taken = 0;
    for (; taken < most && used_slots_ + blocking_.offsets <= blocking_.slots; ++taken) {
      const int64_t row = (first + taken) / outputs.width;
      const int64_t column = (first + taken) % outputs.width;
      for (int64_t dy = 0; dy < down.window.size; ++dy) {
        const int64_t y = input_index(down, row % outputs.height, dy, inputs.height);
        for (int64_t dx = 0; y != kOutside && dx < across.window.size; ++dx) {
          const int64_t x = input_index(across, column, dx, inputs.width);
          if (x == kOutside) continue;
          const int64_t offset = (dy * across.window.size) + dx;
          const Pairs pairs = pairs_of(offset);
          pairs.inputs[pairs.count] =
              slot_for((((row / outputs.height * inputs.height) + y) * inputs.width) + x) * blocking_.slot_stride;
          pairs.outputs[counts[offset]++] = taken;
        }
      }
    }
    return {.first = first, .count = taken};
  }

  void widen(const Images& images, Run pixels, Run channels, float* target, int64_t row_stride) const {
    kernels::widen_matrix(blocking_.isa, images.array.dtype,
                          {.data = images.array.at((pixels.first * images.channels) + channels.first),
                           .row_stride = images.channels,
                           .column_stride = 1},
                          {target, row_stride, 1}, pixels.count, channels.count);
  }

  void gather(Run inputs) const {
    const auto* const pixels = array<int64_t>(blocking_.pixel_in_slot);
    for (int64_t slot = 0; slot < used_slots_; ++slot) {
      widen(part_.inputs, {.first = pixels[slot], .count = 1}, inputs,
            array<float>(blocking_.gathered) + (slot * blocking_.slot_stride), 0);
    }
  }

  // Its a is the gathered pixels.
  void multiply(kernels::Matmul matmul, const kernels::OffsetTables& tables) const {
    matmul.a = matrix(blocking_.gathered, matmul.k);
    blocking_.multiplier.multiply_indirect(matmul, tables, array<std::byte>(blocking_.matmul));
  }

  void convolve(Run pixels, Run inputs, Run outputs) const {
    const int64_t panel = blocking_.panel;
    auto* const sums = array<float>(blocking_.by_pixel);
    auto* const products = array<float>(blocking_.by_pair);
    staged_.load(inputs, outputs);
    std::fill_n(sums, pixels.count * panel, 0.0F);
    for (int64_t offset = 0; offset < blocking_.offsets; ++offset) {
      const Pairs pairs = pairs_of(offset);
      if (pairs.count == 0) continue;
      const bool has_every_pixel = pairs.count == pixels.count;
      multiply({.m = pairs.count,
                .n = outputs.count,
                .k = inputs.count,
                .b = filters_at(offset),
                .c = matrix(has_every_pixel ? blocking_.by_pixel : blocking_.by_pair, panel),
                .adds_to_c = has_every_pixel},
               {.rows = pairs.inputs, .steps = array<int64_t>(blocking_.channel_offsets)});
      if (has_every_pixel) continue;
      for_each_in_rows(
          blocking_.isa, pairs.count, outputs.count,
          [=](int64_t pair) { return std::pair(sums + (pairs.outputs[pair] * panel), products + (pair * panel)); },
          kAdd);
    }
    const int64_t channels = part_.outputs.channels;
    float* const result = part_.outputs.array.floats_at((pixels.first * channels) + outputs.first);
    const auto rows_at = [=](int64_t pixel) { return std::pair(result + (pixel * channels), sums + (pixel * panel)); };
    if (inputs.first == part_.input_channels.first) {
      for_each_in_rows(blocking_.isa, pixels.count, outputs.count, rows_at, kCopy);
    } else {
      for_each_in_rows(blocking_.isa, pixels.count, outputs.count, rows_at, kAdd);
    }
  }

  void sum_filters(Run pixels, Run inputs, Run outputs) const {
    const int64_t panel = blocking_.panel;
    auto* const all = array<float>(blocking_.by_pixel);
    auto* const paired = array<float>(blocking_.by_pair);
    widen(part_.outputs, pixels, outputs, all, panel);
    for (int64_t offset = 0; offset < blocking_.offsets; ++offset) {
      const Pairs pairs = pairs_of(offset);
      const kernels::Matrix sums = filters_at(offset);
      if (pairs.count == 0) {
        for (int64_t input = 0; input < inputs.count; ++input)
          std::fill_n(reinterpret_cast<float*>(sums.data) + (input * sums.row_stride), panel, 0.0F);
        continue;
      }
      const bool has_every_pixel = pairs.count == pixels.count;
      for_each_in_rows(
          blocking_.isa, has_every_pixel ? 0 : pairs.count, outputs.count,
          [=](int64_t pair) { return std::pair(paired + (pair * panel), all + (pairs.outputs[pair] * panel)); }, kCopy);
      multiply({.m = inputs.count,
                .n = outputs.count,
                .k = pairs.count,
                .b = matrix(has_every_pixel ? blocking_.by_pixel : blocking_.by_pair, panel),
                .c = sums},
               {.rows = array<int64_t>(blocking_.channel_offsets), .steps = pairs.inputs});
    }
    staged_.store(inputs, outputs, pixels.first != part_.tiles.first);
  }

  const GatherBlocking& blocking_;
  const Part& part_;
  std::byte* scratch_;
  StagedFilters staged_;
  int32_t used_slots_ = 0;
};

class GatherGemm final : public Method {
 public:
  GatherGemm(const Problem& problem, const PartSize& size, const jit::Target& target)
      : blocking_(problem, size, target) {
    const auto& costs = target.gather_gemm;
    const double pairs = blocking_.pairs * static_cast<double>(size.tiles);
    const auto input_vectors = static_cast<double>(ceil_div(size.inputs, target.lanes));
    const auto output_vectors = static_cast<double>(ceil_div(size.outputs, target.lanes));
    const double filter_vectors = static_cast<double>(size.inputs) * output_vectors;
    const auto input_blocks = static_cast<double>(ceil_div(size.inputs, blocking_.block_inputs));
    const auto staged_offsets = static_cast<double>(ceil_div(size.tiles, blocking_.block_pixels) * blocking_.offsets);
    cycles_ = (pairs * filter_vectors * target.cycles.per_op) + (pairs * costs.cycles_to_list) +
              (pairs * (input_vectors + (input_blocks * output_vectors)) * costs.cycles_to_move) +
              (staged_offsets * filter_vectors * target.blockwise.cycles_to_stage);
  }

  std::string name() const override { return "gather_gemm"; }
  int64_t block_tiles() const override { return blocking_.block_pixels; }
  double products() const override { return blocking_.pairs; }
  double cycles() const override { return cycles_; }
  int64_t scratch_bytes() const override { return blocking_.scratch.bytes(); }
  void compute(const Part& part, std::byte* scratch) const override { GatherRun(blocking_, part, scratch).run(); }

 private:
  GatherBlocking blocking_;
  double cycles_ = 0;
};

}  // namespace

std::shared_ptr<const Method> gather_gemm_method(const Problem& problem, const PartSize& size,
                                                 const jit::Target& target) {
  return std::make_shared<GatherGemm>(problem, size, target);
}

}  // namespace weft::ops::blockwise
