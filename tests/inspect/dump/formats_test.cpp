// Each format, from reports that no change to the compiler can alter.
#include "inspect/dump/formats.hpp"

#include <gmock/gmock.h>

#include <cstdlib>
#include <fstream>
#include <nlohmann/json.hpp>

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
using Json = nlohmann::json;
using Drawn = support::GraphvizTest;

std::string kept_file(const char* name) {
  return str(std::ifstream(str(TESTS_FOLDER, "/inspect/dump/", name)).rdbuf());
}

TEST(Formats, TextShowsEverySection) { EXPECT_EQ(to_text(sample_report()), kept_file("sample.txt")); }

TEST(Formats, TextIsTheSameWhateverTheTimesAndScalars) {
  Report other = sample_report();
  other.launches[0].seconds *= 2;
  other.launches[0].runs += 1;
  other.recorded.nodes[5].value = "0.25";
  EXPECT_EQ(to_text(other), to_text(sample_report()));
}

TEST(Formats, JsonStillHoldsAllThatVersion1Did) {
  // A later release may add a field to an object, but not an element to a list.
  for (const Json& change : Json::diff(Json::parse(kept_file("version_1.json")), Json::parse(to_json(sample_report()))))
    EXPECT_TRUE(change["op"] == "add" && !change["path"].get<std::string>().ends_with("/-")) << change;
}

TEST(Formats, ANameAddsNoLineToTheText) {
  const std::string text = to_text(sample_report_saying(kAwkwardName));
  EXPECT_EQ(occurrences(text, "\n"), occurrences(to_text(sample_report()), "\n"));
  EXPECT_THAT(text, HasSubstr(R"(= input 0  # "a\"b'\\N\n</script>)"));
}

TEST(Formats, ANameComesBackFromJsonAsItWas) {
  const std::string name = kAwkwardName + std::string("\0\x1f\t😀", 7);
  EXPECT_EQ(Json::parse(to_json(sample_report_saying(name)))["recorded"]["nodes"][0]["name"], name);
  EXPECT_EQ(Json::parse(to_json(sample_report_saying("a\xff")))["title"], "a�");
  EXPECT_EQ(Json::parse(to_json(sample_report_saying("\xe2\x82\"b\xe2")))["title"], "�\"b�");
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

TEST_F(Drawn, LaunchesAreClustersAndEdgesHaveTheirRanges) {
  const std::string dot = to_dot(sample_report());
  EXPECT_TRUE(support::graphviz_accepts(dot));
  EXPECT_EQ(occurrences(dot, "subgraph cluster_"), 2);
  const std::string svg = to_svg(sample_report());
  for (const char* text : {"launch 1", "[:, 2:6]", "[:, 4:6]", "mul(·, 0.5)", "s0 ≤ 8", "model.cpp:42", "backward",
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
