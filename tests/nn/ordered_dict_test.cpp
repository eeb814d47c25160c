#include "tests/nn/values.hpp"

namespace weft::test {
namespace {

using testing::ElementsAre;
using testing::Pair;
using Dict = OrderedDict<std::string, int>;

TEST(OrderedDict, KeepsTheOrderOfInsertion) {
  Dict dict = {{"z", 1}, {"a", 2}};
  dict.insert("m", 3) += 10;
  dict["a"] = 5;
  dict.update({{"b", 4}});
  EXPECT_THAT(dict.keys(), ElementsAre("z", "a", "m", "b"));
  EXPECT_THAT(dict.values(), ElementsAre(1, 5, 13, 4));
  EXPECT_EQ(dict.front().key(), "z");
  EXPECT_EQ(*dict.back(), 4);
  EXPECT_EQ(dict[2].key(), "m");
  EXPECT_EQ(*dict.find("m"), 13);
  EXPECT_EQ(dict.find("absent"), nullptr);
}

TEST(OrderedDict, FindsLaterItemsAfterAnErase) {
  Dict dict = {{"a", 1}, {"b", 2}, {"c", 3}};
  dict.erase(dict.front().key());
  EXPECT_THAT(dict.pairs(), ElementsAre(Pair("b", 2), Pair("c", 3)));
  EXPECT_EQ(dict["c"], 3);
  EXPECT_FALSE(dict.contains("a"));
  dict.clear();
  EXPECT_TRUE(dict.is_empty());
  EXPECT_FALSE(dict.contains("b"));
}

TEST(OrderedDict, NamesTheKeyAtFault) {
  Dict dict("Layer");
  EXPECT_THAT([&] { dict.back(); }, fails_with("no items"));
  dict.insert("a", 1);
  EXPECT_THAT([&] { dict.insert("a", 2); }, fails_with("Layer 'a' is already defined"));
  EXPECT_THAT([&] { dict["b"]; }, fails_with("Layer 'b' is not defined"));
  EXPECT_THAT([&] { dict.erase("b"); }, fails_with("Layer 'b' is not defined"));
  EXPECT_THAT([&] { dict[1]; }, fails_with("index 1 is out of range"));
  EXPECT_THAT(dict.values(), ElementsAre(1));
}

}  // namespace
}  // namespace weft::test
