#include "inspect/dump/plan_folder.hpp"

#include <cstdlib>
#include <iomanip>

#include "inspect/dump/build_report.hpp"
#include "inspect/dump/formats.hpp"
#include "inspect/dump/html.hpp"
#include "weft/error.hpp"

namespace weft::inspection {
namespace {

constexpr const char* kCaller = "WEFT_DUMP";

// Reports wait in memory for their times, at about a kilobyte a node.
constexpr size_t kMostKeptNodes = 200'000;

std::string stem_of(int64_t plan) { return str("plan-", std::setfill('0'), std::setw(3), plan); }

}  // namespace

const std::string& dump_folder() {
  static const std::string* const folder = [] {
    const char* const value = std::getenv(kCaller);  // NOLINT(concurrency-mt-unsafe): weft never sets one
    return new std::string(value != nullptr ? value : "");
  }();
  return *folder;
}

// The program may change its working folder later.
PlanFolder::PlanFolder(const std::filesystem::path& path) : path_(std::filesystem::absolute(path)) {
  std::error_code error;
  std::filesystem::create_directories(path_, error);
  WEFT_CHECK(!error, kCaller, ": cannot create the folder ", path, ": ", error.message());
}

void PlanFolder::add(int64_t plan, Report report, std::shared_ptr<const jit::PlanMeter> meter) {
  for (const char* const extension : {".txt", ".dot", ".json", ".html"}) write(plan, report, extension);
  const std::scoped_lock lock(mutex_);
  Entry& entry = entries_[plan];
  entry.row = index_row(report, stem_of(plan));
  if (kept_nodes_ + report.recorded.nodes.size() <= kMostKeptNodes) {
    kept_nodes_ += report.recorded.nodes.size();
    entry.meter = std::move(meter);
    entry.report = std::make_unique<Report>(std::move(report));
  }
  write_index();
}

void PlanFolder::note_overflow() {
  const std::scoped_lock lock(mutex_);
  has_overflowed_ = true;
  write_index();
}

void PlanFolder::add_times() {
  const std::scoped_lock lock(mutex_);
  for (auto& [plan, entry] : entries_) {
    if (entry.report == nullptr) continue;
    inspection::add_times(*entry.report, *entry.meter);
    for (const char* const extension : {".json", ".html"}) write(plan, *entry.report, extension);
    entry.row = index_row(*entry.report, stem_of(plan));
  }
  write_index();
}

void PlanFolder::write(int64_t plan, const Report& report, const char* extension) const {
  const std::filesystem::path file = path_ / (stem_of(plan) + extension);
  write_file(kCaller, file, format_for(kCaller, file)(report));
}

void PlanFolder::write_index() const {
  std::string rows;
  for (const auto& [plan, entry] : entries_) rows += entry.row;
  const std::string footnote = has_overflowed_ ? str("Only the first ", kMostPlans, " plans were written.") : "";
  write_file(kCaller, path_ / "index.html", index_page(rows, footnote));
}

}  // namespace weft::inspection
