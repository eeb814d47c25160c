// Graph::save and WEFT_DUMP, on real work.
#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "inspect/dump/plan_folder.hpp"
#include "kernels/isa.hpp"
#include "tests/support/graphviz.hpp"
#include "tests/support/reports.hpp"
#include "tests/support/sample_graphs.hpp"

namespace weft {
namespace {

namespace fs = std::filesystem;
using support::error_of;
using support::occurrences;
using support::saved_text;
using testing::AllOf;
using testing::ExitedWithCode;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;
using Saving = support::FusedTest;
using Drawing = support::GraphvizTest;

TEST_F(Saving, TheExtensionPicksTheFormat) {
  const Graph work = graph({support::data({4}).exp()});
  EXPECT_THAT(saved_text(work, ".txt"), StartsWith("1 op in 1 kernel and 1 launch\n"));
  EXPECT_THAT(saved_text(work, ".dot"), StartsWith("digraph"));
  EXPECT_THAT(saved_text(work, ".json"), AllOf(StartsWith("{"), HasSubstr(R"("format":"weft-graph")")));
  EXPECT_THAT(saved_text(work, ".html"), StartsWith("<!DOCTYPE html>"));
}

TEST_F(Saving, ErrorsNameTheFileAndTheFault) {
  const Graph work = graph({support::data({4}).exp()});
  EXPECT_THAT(error_of([&] { work.save("step.png"); }), AllOf(StartsWith("save: \"step.png\""), HasSubstr(".html")));
  EXPECT_THAT(error_of([&] { work.save(""); }), HasSubstr("names no format"));
  EXPECT_EQ(error_of([&] { work.save("/no/such/folder/step.txt"); }),
            "save: cannot write \"/no/such/folder/step.txt\": No such file or directory");
  EXPECT_THAT(error_of([] { saved_text(support::tangled_graph(10'000), ".svg"); }), HasSubstr("Save it as .html"));
}

TEST_F(Saving, TheSameWorkGivesTheSameText) {
  EXPECT_EQ(saved_text(support::lstm_graph(4)), saved_text(support::lstm_graph(4)));
  EXPECT_EQ(saved_text(support::mixture_graph(3)), saved_text(support::mixture_graph(3)));
}

TEST_F(Saving, SplitsAndCatsHaveTheirRanges) {
  const Tensor x = support::data({4, 10});
  const std::vector<Tensor> part = x.split_with_sizes({3, 7}, 1);
  const std::string json = saved_text(graph({cat({part[1], part[0]}, 1), x.slice(0, 1, 4, 2).exp()}), ".json");
  for (const char* range : {"[:, 0:3]", "[:, 3:10]", "[:, 0:7]", "[:, 7:10]", "[1:4:2]"}) {
    EXPECT_THAT(json, HasSubstr(str("\"range\":\"", range, '"')));
  }
  const Tensor counts = (x.select(1, 0) > 0).to(kInt64).bincount({}, 2);
  const std::string symbolic = saved_text(graph(x.split_with_sizes(counts, 0)), ".json");
  EXPECT_THAT(symbolic, AllOf(HasSubstr("\"[0:s0]\""), HasSubstr("\"[s0:4]\""), HasSubstr("\"bound\":\"4\"")));
}

TEST_F(Saving, AnInputIsNoBoundaryThoughItsReaderWaitsForASize) {
  const std::string text = saved_text(support::mixture_graph(3));
  EXPECT_THAT(text, HasSubstr("must be counted first"));
  EXPECT_THAT(text, Not(testing::ContainsRegex("from launch [0-9]+: input")));
}

TEST_F(Drawing, GraphvizAcceptsTrainingSteps) {
  EXPECT_TRUE(support::graphviz_accepts(saved_text(support::mixture_graph(4), ".dot")));
  EXPECT_TRUE(support::graphviz_accepts(saved_text(support::lstm_graph(28), ".dot")));
}

TEST_F(Drawing, MoreTimeStepsDrawNoMoreNodes) {
  const std::string svg = saved_text(support::lstm_graph(28), ".svg");
  EXPECT_THAT(svg, HasSubstr("×28"));
  EXPECT_LE(occurrences(saved_text(support::lstm_graph(56), ".svg"), "class=\"node\""),
            occurrences(svg, "class=\"node\""));
}

// WEFT_DUMP is read once, so the work runs in a fresh process.
class Dump : public support::GraphvizTest {
 protected:
  Dump() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }
  void TearDown() override { fs::remove_all(folder_); }

  [[noreturn]] void run_and_exit(const std::function<void()>& work) const {
    fs::remove_all(folder_);
    setenv("WEFT_DUMP", folder_.c_str(), 1);
    work();
    std::exit(0);
  }

  bool has(const std::string& name) const { return fs::exists(folder_ / name); }
  std::string contents_of(const std::string& name) const { return str(std::ifstream(folder_ / name).rdbuf()); }

 private:
  fs::path folder_ = str(testing::TempDir(), "weft_", testing::UnitTest::GetInstance()->current_test_info()->name());
};

TEST_F(Dump, WritesEachNewPlanOnceAndItsTimesAtExit) {
  const auto work = [] {
    for (int round = 0; round < 3; ++round) ones({20, 20}).matmul(ones({20, 20})).sqrt().sum().item<float>();
  };
  EXPECT_EXIT(run_and_exit(work), ExitedWithCode(0), "");
  const std::string text = contents_of("plan-000.txt");
  EXPECT_THAT(text, AllOf(HasSubstr("float32[20, 20] = matmul("), HasSubstr("sqrt reduce_add")));
  EXPECT_THAT(text, HasSubstr(kernels::host_isa() == kernels::Isa::portable ? "sqrt" : "vsqrtps"));
  EXPECT_TRUE(support::graphviz_accepts(contents_of("plan-000.dot")));
  EXPECT_THAT(contents_of("plan-000.json"), HasSubstr("\"runs\":3,"));
  EXPECT_THAT(contents_of("plan-000.html"), HasSubstr("\"runs\":3,"));
  EXPECT_THAT(contents_of("index.html"),
              AllOf(HasSubstr("href=\"plan-000.html\""), HasSubstr("item"), Not(HasSubstr("Only the first"))));
  EXPECT_FALSE(has("plan-001.txt"));
}

TEST_F(Dump, StopsAtItsCapAndSaysSo) {
  constexpr int64_t kMost = inspection::PlanFolder::kMostPlans;
  const auto work = [] {
    for (int plan = 0; plan < kMost + 3; ++plan) {
      Tensor value = ones({2});
      for (int bit = 0; bit < 10; ++bit) value = ((plan >> bit) & 1) == 0 ? value.abs() : value.neg();
      eval({value});
    }
  };
  EXPECT_EXIT(run_and_exit(work), ExitedWithCode(0), "only the first 500 plans");
  EXPECT_TRUE(has(str("plan-", kMost - 1, ".html")));
  EXPECT_FALSE(has(str("plan-", kMost, ".html")));
  const std::string index = contents_of("index.html");
  EXPECT_EQ(occurrences(index, ".html\">"), kMost);
  EXPECT_THAT(index, HasSubstr("Only the first 500 plans"));
}

}  // namespace
}  // namespace weft
