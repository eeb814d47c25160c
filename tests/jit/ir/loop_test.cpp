#include "jit/ir/loop.hpp"

#include <gtest/gtest.h>

#include <set>
#include <vector>

#include "tests/jit/ir/loop_writer.hpp"

namespace weft::jit {
namespace {

Loop example() {
  LoopWriter writer;
  const int32_t x = writer.load(kFloat32, kStrided);
  const int32_t scaled = writer.compute(ScalarOp::mul, x, writer.constant(kFloat32, 0.1));
  writer.store(scaled);
  writer.accumulate(ScalarOp::max, writer.gather(kInt32, writer.constant(kInt64, -2), kPerColumn), kScalar);
  return writer.loop();
}

TEST(Loop, PrintsItsPortsAndBody) {
  Loop loop = example();
  loop.fixed_columns = 10;
  EXPECT_EQ(to_text(loop),
            "columns 10\n"
            "p0: float32, row step strided, column step strided\n"
            "p1: float32, row step strided, column step unit\n"
            "p2: int32, row step none, column step unit\n"
            "p3: int32, row step none, column step none\n"
            "%0 = load.float32 p0\n"
            "%1 = constant.float32 0.1\n"
            "%2 = mul.float32 %0, %1\n"
            "store.float32 p1, %2\n"
            "%4 = constant.int64 -2\n"
            "%5 = gather.int32 p2, %4\n"
            "accumulate_max.int32 p3, %5\n");
}

TEST(Loop, HashesEveryField) {
  EXPECT_EQ(hash_value(example()), hash_value(example()));

  std::vector<Loop> variants(11, example());
  variants[1].fixed_columns = 4;
  variants[2].ports[0].dtype = kInt32;
  variants[3].ports[0].column_step = Step::unit;
  variants[4].ports[0].moves_with_row = false;
  variants[5].body[0].opcode = Opcode::index;
  variants[6].body[2].op = ScalarOp::sub;
  variants[7].body[2].dtype = kFloat64;
  variants[8].body[0].port = 1;
  variants[9].body[2].operands = {1, 0, -1};
  variants[10].body[1].bits ^= uint64_t{1} << 63;
  std::set<size_t> hashes;
  for (const Loop& loop : variants) hashes.insert(hash_value(loop));
  EXPECT_EQ(hashes.size(), variants.size());
}

}  // namespace
}  // namespace weft::jit
