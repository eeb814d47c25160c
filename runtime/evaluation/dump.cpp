#include "runtime/evaluation/dump.hpp"

#include <unistd.h>

#include <cstdlib>
#include <iostream>

#include "runtime/inspection/build_report.hpp"
#include "runtime/inspection/plan_folder.hpp"
#include "runtime/profiling/observation.hpp"
#include "runtime/settings/settings.hpp"

namespace weft::runtime {
namespace {

using inspection::PlanFolder;

struct ProcessDump {
  PlanFolder folder{dump_folder()};
  pid_t process = getpid();
};

ProcessDump& process_dump();

void add_times_at_exit() {
  // A forked child would write over its parent's files.
  if (getpid() != process_dump().process) return;
  try {
    process_dump().folder.add_times();
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
  }
}

// Never destroyed, since static tensors may be evaluated during exit.
ProcessDump& process_dump() {
  static ProcessDump* const dump = [] {
    auto made = std::make_unique<ProcessDump>();
    WEFT_CHECK(std::atexit(add_times_at_exit) == 0, "WEFT_DUMP: cannot register with atexit");
    return made.release();
  }();
  return *dump;
}

}  // namespace

jit::CompiledTrace compile_and_dump(const trace::Graph& trace, const jit::Arguments& arguments,
                                    const jit::Options& options, const Occasion& occasion) {
  const int64_t plan = dump_folder().empty() ? INT64_MAX : occasion.number;
  if (plan == PlanFolder::kMostPlans) {
    std::cerr << "WEFT_DUMP: only the first " << PlanFolder::kMostPlans << " plans are written\n";
    process_dump().folder.note_overflow();
  }
  if (plan >= PlanFolder::kMostPlans) return jit::compile(trace, arguments, options);

  jit::Workings workings;
  jit::CompiledTrace compiled = jit::compile(trace, arguments, options, &workings);
  const Clock::time_point start = Clock::now();
  inspection::Report report = inspection::report_of(trace, arguments.scalars, occasion.notes);
  report.title = str("plan ", plan);
  report.cause = occasion.cause;
  report.miss = occasion.miss;
  add_plan(report, trace, compiled, workings);
  process_dump().folder.add(plan, std::move(report), compiled.meter);
  if (Observer* const observer = Observer::current()) observer->leave_out(Clock::now() - start);
  return compiled;
}

}  // namespace weft::runtime
