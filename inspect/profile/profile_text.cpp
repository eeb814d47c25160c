// A profile as tables.
#include <algorithm>
#include <iomanip>
#include <ostream>
#include <span>

#include "inspect/dump/words.hpp"
#include "weft/error.hpp"
#include "weft/profiler.hpp"
#include "weft/table_text.hpp"

namespace weft {
namespace {

using detail::bytes_text;
using detail::seconds_text;
using detail::table_text;
using detail::three_digits;
using inspection::counted;
using Rows = std::vector<std::vector<std::string>>;

std::string percent(double part, double whole) {
  return str(std::fixed, std::setprecision(1), whole > 0 ? 100 * part / whole : 0, '%');
}

std::string billions_a_second(double count, double seconds) {
  return count > 0 && seconds > 0 ? three_digits(count / seconds / 1e9) : "-";
}

std::string shortened(const std::string& label) {
  constexpr size_t kWidest = 64;
  return label.size() <= kWidest ? label : label.substr(0, label.rfind(' ', kWidest - 4)) + " ...";
}

std::string overview(const Profile& profile) {
  const double total =
      profile.recording_seconds + profile.compile_seconds + profile.launch_seconds + profile.all_kernels.seconds;
  Rows rows;
  const auto add = [&](const char* name, double seconds, const char* meaning) {
    rows.push_back({name, seconds_text(seconds), percent(seconds, total), meaning});
  };
  add("recording", profile.recording_seconds, "with autograd, and the program's own code");
  add("compiling", profile.compile_seconds, "plans and their machine code");
  add("overhead", profile.launch_seconds, "capturing graphs, finding plans, allocating");
  add("launches", profile.all_kernels.seconds, "parallel regions, each of one or more kernels");
  return str("Profile of ", seconds_text(profile.seconds), ": ", counted(profile.evaluations, "evaluation"), ", ",
             counted(profile.all_kernels.runs, "launch"), ", ", counted(profile.plans_built, "plan"),
             " built, peak memory ", bytes_text(static_cast<double>(profile.peak_bytes)), '\n',
             table_text(rows, "lrrl"));
}

std::string launch_table(const Profile& profile, size_t most_rows) {
  Rows rows{{"Plan", "Launch", "Runs", "Total", "Share", "Mean", "GB/s", "GFLOP/s", "Largest kernel, and ops"}};
  KernelTotals rest = profile.all_kernels;
  const auto add = [&](const std::string& plan, const std::string& launch, const KernelTotals& totals,
                       const std::string& label) {
    if (totals.runs == 0) return;
    const double bytes = static_cast<double>(totals.bytes_read) + static_cast<double>(totals.bytes_written);
    rows.push_back({plan, launch, str(totals.runs), seconds_text(totals.seconds),
                    percent(totals.seconds, profile.all_kernels.seconds),
                    seconds_text(totals.seconds / static_cast<double>(totals.runs)),
                    billions_a_second(bytes, totals.seconds),
                    billions_a_second(static_cast<double>(totals.flops), totals.seconds), shortened(label)});
  };
  for (const KernelProfile& launch : std::span(profile.kernels).first(std::min(most_rows, profile.kernels.size()))) {
    add(str(launch.plan), str(launch.kernel), launch, launch.label);
    rest.runs -= launch.runs;
    rest.seconds -= launch.seconds;
    rest.bytes_read -= launch.bytes_read;
    rest.bytes_written -= launch.bytes_written;
    rest.flops -= launch.flops;
  }
  add("", "", rest, "all others");
  return table_text(rows, "rrrrrrrrl");
}

std::string cause_table(const Profile& profile) {
  Rows rows{{"Evaluations", "Total", "Forced by"}};
  for (const CauseProfile& cause : profile.causes)
    rows.push_back({str(cause.evaluations), seconds_text(cause.seconds), cause.cause});
  return table_text(rows, "rrl");
}

std::string miss_table(const Profile& profile, size_t most_rows) {
  Rows rows{{"Plan", "Runs", "Compiling", "Forced by", "Why no cached plan served"}};
  for (const PlanProfile& plan : profile.plans) {
    if (!plan.miss.empty() && rows.size() <= most_rows)
      rows.push_back({str(plan.plan), str(plan.runs), seconds_text(plan.compile_seconds), plan.cause, plan.miss});
  }
  const int64_t unlisted = profile.plans_built + 1 - std::ssize(rows);
  return table_text(rows, "rrrll") + (unlisted > 0 ? str("  and ", counted(unlisted, "more plan"), '\n') : "");
}

}  // namespace

std::string Profile::text(size_t most_rows) const {
  std::string text = overview(*this);
  if (all_kernels.runs > 0) text += '\n' + launch_table(*this, most_rows);
  if (evaluations > 0) text += '\n' + cause_table(*this);
  if (plans_built > 0) text += '\n' + miss_table(*this, most_rows);
  return text;
}

std::ostream& operator<<(std::ostream& out, const Profile& profile) { return out << profile.text(); }

}  // namespace weft
