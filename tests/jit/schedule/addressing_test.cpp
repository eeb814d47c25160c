// Index arithmetic and the memory plan, against brute force.
#include <gtest/gtest.h>

#include <map>
#include <numeric>

#include "jit/schedule/access.hpp"
#include "jit/schedule/offset_allocator.hpp"
#include "tests/support/random.hpp"

namespace weft::jit {
namespace {

// The position of a domain's `point`th point, in row-major order.
int64_t position_at(ShapeRef extents, const Access& access, int64_t point) {
  int64_t position = access.offset.constant();
  for (size_t dim = extents.size(); dim-- > 0; point /= extents[dim].constant())
    position += (point % extents[dim].constant()) * access.strides[dim].constant();
  return position;
}

// Any walk that stays within `size` elements.
View random_view(support::Random& random, int64_t size) {
  View view;
  int64_t span = 0;
  for (int64_t dim = random.between(0, 3); dim > 0; --dim) {
    const int64_t stride = random.one_of({0, 1, 1, 2, 3, 4, 6, 12});
    const int64_t extent = random.between(1, stride == 0 ? 3 : 1 + ((size - 1 - span) / stride));
    const bool is_backward = random.chance(0.2);
    view.extents.push_back(extent);
    view.access.strides.push_back(is_backward ? -stride : stride);
    if (is_backward) view.access.offset += stride * (extent - 1);
    span += stride * (extent - 1);
  }
  view.access.offset += random.between(0, size - 1 - span);
  return view;
}

TEST(Compose, AgreesWithBruteForceWheneverItSucceeds) {
  support::Random random(1);
  int successes = 0;
  for (int round = 0; round < 20'000; ++round) {
    const Shape shape{random.between(1, 4), random.between(1, 4), random.between(1, 4)};
    Access layout = dense_access(shape);
    for (Size& stride : layout.strides) stride = random.chance(0.5) ? stride : random.between(-5, 30);
    layout.offset = random.between(0, 100);
    const View view = random_view(random, trace::numel(shape).constant());

    const std::optional<Access> composed = compose(view, shape, layout, {});
    if (!composed) continue;
    ++successes;
    for (int64_t point = 0; point < trace::numel(view.extents).constant(); ++point) {
      ASSERT_EQ(position_at(view.extents, *composed, point),
                position_at(shape, layout, position_at(view.extents, view.access, point)))
          << "round " << round;
    }
  }
  EXPECT_GT(successes, 10'000);
  EXPECT_LT(successes, 19'000);
}

TEST(Compose, AStartThatIsKnownOnlyAtRunTimeMustStayInItsDim) {
  const Shape shape{10, 6};
  const Access transposed{.strides = {1, 10}, .offset = 0, .shifts = {}};
  const View rows{.extents = {3, 6},
                  .access = {.strides = {6, 1}, .offset = 0, .shifts = {{.scalar = 4, .stride = 6, .count = 8}}}};
  const Access expected{.strides = {1, 10}, .offset = 0, .shifts = {{.scalar = 4, .stride = 1, .count = 8}}};
  EXPECT_TRUE(compose(rows, shape, transposed, {}) == expected);
  const View flat{.extents = {3},
                  .access = {.strides = {1}, .offset = 0, .shifts = {{.scalar = 4, .stride = 1, .count = 58}}}};
  EXPECT_FALSE(compose(flat, shape, transposed, {}));
}

TEST(OffsetAllocator, LiveBlocksNeverOverlapAndFreedOnesAreReused) {
  support::Random random(2);
  OffsetAllocator allocator;
  struct Block {
    int64_t end = 0;
    int32_t last_use = 0;
  };
  std::map<int64_t, Block> live;  // By offset.
  for (int32_t now = 0; now < 5000; ++now) {
    std::erase_if(live, [&](const auto& block) { return block.second.last_use < now; });
    const int64_t bytes = random.between(1, 1000);
    const int32_t last_use = now + static_cast<int32_t>(random.below(30));
    const int64_t offset = allocator.allocate(bytes, {.first = now, .last = last_use});
    const auto [block, is_new] = live.emplace(offset, Block{.end = offset + bytes, .last_use = last_use});
    ASSERT_TRUE(is_new);
    ASSERT_EQ(offset % 64, 0);
    ASSERT_LE(offset + bytes, std::next(block) != live.end() ? std::next(block)->first : allocator.size());
    ASSERT_TRUE(block == live.begin() || std::prev(block)->second.end <= offset);
  }
  EXPECT_LT(allocator.size(), 25'000);
}

}  // namespace
}  // namespace weft::jit
