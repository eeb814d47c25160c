// Each format, from reports that no change to the compiler can alter.
#include "inspect/dump/formats.hpp"

#include <gmock/gmock.h>

#include <boost/property_tree/json_parser.hpp>
#include <cstdlib>
#include <fstream>

#include "inspect/dump/words.hpp"
#include "tests/support/cost.hpp"
#include "tests/support/graphviz.hpp"
#include "tests/support/grouped_digits.hpp"
#include "tests/support/sample_report.hpp"

namespace weft::inspection {
namespace {

using support::kAwkwardName;
using support::occurrences;
using support::sample_report;
using support::sample_report_saying;
using testing::HasSubstr;
using testing::Not;
using Json = boost::property_tree::ptree;
using Drawn = support::GraphvizTest;

std::string kept_file(const char* name) {
  return str(std::ifstream(str(TESTS_FOLDER, "/inspect/dump/", name)).rdbuf());
}

Json parsed(const std::string& text) {
  std::istringstream in(text);
  Json json;
  read_json(in, json);
  return json;
}

// `now` may have fields that `kept` lacks. A list's elements have empty keys.
void expect_to_hold(const Json& now, const Json& kept, const std::string& path) {
  EXPECT_EQ(now.data(), kept.data()) << path;
  ASSERT_EQ(now.count(""), kept.count("")) << path;
  auto element = now.begin();
  for (const auto& [key, value] : kept) {
    ASSERT_GT(now.count(key), 0) << path << '.' << key;
    expect_to_hold(key.empty() ? (element++)->second : now.get_child(key), value, str(path, '.', key));
  }
}

TEST(Formats, TextShowsEveryStage) { EXPECT_EQ(to_text(sample_report()), kept_file("sample.txt")); }

TEST(Formats, TextIsTheSameWhateverTheTimesAndScalars) {
  Report other = sample_report();
  other.kernels[0].seconds *= 2;
  other.kernels[0].runs += 1;
  other.recorded.nodes[5].value = "0.25";
  EXPECT_EQ(to_text(other), to_text(sample_report()));
}

TEST(Formats, JsonStillHoldsAllThatVersion1Did) {
  expect_to_hold(parsed(to_json(sample_report())), parsed(kept_file("version_1.json")), "");
}

TEST(Formats, ANameAddsNoLineToTheText) {
  const std::string text = to_text(sample_report_saying(kAwkwardName));
  EXPECT_EQ(occurrences(text, "\n"), occurrences(to_text(sample_report()), "\n"));
  EXPECT_THAT(text, HasSubstr(R"(= input 0  # "a\"b'\\N\n</script>)"));
}

TEST(Formats, ANameComesBackFromJsonAsItWas) {
  const std::string name = kAwkwardName + std::string("\0\x1f\t😀", 7);
  const Json json = parsed(to_json(sample_report_saying(name)));
  EXPECT_EQ(json.get_child("recorded.nodes").front().second.get<std::string>("name"), name);
  EXPECT_EQ(parsed(to_json(sample_report_saying("a\xff"))).get<std::string>("title"), "a�");
}

TEST(Formats, ANameAddsNoTagToThePage) {
  EXPECT_EQ(occurrences(to_html(sample_report_saying(kAwkwardName)), "<"), occurrences(to_html(sample_report()), "<"));
}

TEST(Formats, OnlyWholeCharactersArePrintedAsTheyAre) {
  EXPECT_EQ(printable("é€😀"), "é€😀");
  EXPECT_EQ(printable("\xe2\x82"), R"(\xe2\x82)");                  // Cut short.
  EXPECT_EQ(printable("\xc0\xbc"), R"(\xc0\xbc)");                  // A long way to write '<'.
  EXPECT_EQ(printable("\xed\xa0\x80"), R"(\xed\xa0\x80)");          // A surrogate.
  EXPECT_EQ(printable("\xf4\x90\x80\x80"), R"(\xf4\x90\x80\x80)");  // Past the last.
  EXPECT_EQ(printable("\r\x7f"), R"(\x0d\x7f)");
}

TEST_F(Drawn, KernelsAreClustersAndEdgesHaveTheirRanges) {
  const std::string dot = to_dot(sample_report());
  EXPECT_TRUE(support::graphviz_accepts(dot));
  EXPECT_EQ(occurrences(dot, "subgraph cluster_"), 2);
  const std::string svg = to_svg(sample_report());
  for (const char* text : {"kernel 1", "[:, 2:6]", "[:, 4:6]", "mul(·, 0.5)", "s0 ≤ 8", "model.cpp:42", "backward",
                           "It needs a sum over all rows."}) {
    EXPECT_THAT(svg, HasSubstr(text));
  }
}

TEST_F(Drawn, NamesStayText) {
  for (const std::string& name : {kAwkwardName, std::string("]"), std::string(" "), std::string("\\"),
                                  std::string("\x01\xff\xef\xbf\xbf"), std::string(100'000, '"'), std::string()}) {
    EXPECT_TRUE(support::graphviz_accepts(to_dot(sample_report_saying(name)))) << printable(name.substr(0, 50));
  }
  const std::string svg = to_svg(sample_report_saying(kAwkwardName));
  EXPECT_THAT(svg, HasSubstr(R"(\\N\n&lt;/script&gt;)"));
  EXPECT_THAT(svg, Not(HasSubstr("<img")));
  EXPECT_THAT(to_svg(sample_report_saying("&lt;&made_up;")), HasSubstr("&amp;lt;&amp;made_up;"));
  EXPECT_TRUE(support::graphviz_accepts(to_dot(Report{})));
}

TEST(Formats, SvgSaysWhatToDoWithoutGraphviz) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto save_without_graphviz = [] {
    setenv("PATH", "/no/such/folder", 1);
    std::cerr << support::error_of([] { to_svg(sample_report()); });
    std::_Exit(0);
  };
  EXPECT_EXIT(save_without_graphviz(), testing::ExitedWithCode(0), "save: SVG needs Graphviz.*or save as .html");
}

TEST(Formats, NumberNodesWhateverTheLocale) {
  const support::GroupedDigits locale;
  Report report;
  report.recorded.nodes.resize(1001, {.op = "input", .kind = Kind::input});
  EXPECT_THAT(to_text(report), HasSubstr("%1000:"));
  EXPECT_THAT(to_dot(report), HasSubstr("n1000 ["));
}

}  // namespace
}  // namespace weft::inspection
