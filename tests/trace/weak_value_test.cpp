#include <gtest/gtest.h>

#include "trace/builders.hpp"

namespace weft::trace {
namespace {

TEST(WeakValue, KnowsItsNodeWithoutKeepingItAlive) {
  Value value = iota(kInt64, Shape{8});
  const WeakValue weak(value);
  EXPECT_EQ(value.node().references(), 1);
  EXPECT_TRUE(weak.refers_to(value.node()));
  EXPECT_TRUE(WeakValue(value).refers_to(value.node()));
  EXPECT_FALSE(weak.is_expired());

  value = {};
  EXPECT_TRUE(weak.is_expired());
  value = iota(kInt64, Shape{8});  // The pool gives it the dead node's address.
  const WeakValue other(value);
  EXPECT_FALSE(weak.refers_to(value.node()));
}

}  // namespace
}  // namespace weft::trace
