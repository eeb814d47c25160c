#include "runtime/evaluation/dump.hpp"

#include <filesystem>
#include <iomanip>
#include <iostream>

#include "runtime/evaluation/settings.hpp"
#include "runtime/inspection/build_report.hpp"
#include "runtime/inspection/formats.hpp"

namespace weft::runtime {
namespace {

// A program whose shapes keep changing would otherwise fill the disk.
constexpr int kMostDumpedPlans = 500;

void write_files(int64_t plan, const inspection::Report& report) {
  const std::filesystem::path folder = dump_folder();
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  WEFT_CHECK(!error, "WEFT_DUMP: cannot create the folder ", folder, ": ", error.message());
  for (const char* const extension : {".txt", ".dot", ".json", ".html"}) {
    const std::filesystem::path path = folder / str("plan-", std::setfill('0'), std::setw(3), plan, extension);
    inspection::write_file("WEFT_DUMP", path, inspection::format_for("WEFT_DUMP", path)(report));
  }
}

}  // namespace

jit::CompiledTrace compile_and_dump(const trace::Graph& trace, const jit::Arguments& arguments,
                                    const jit::Options& options, const Occasion& occasion) {
  const int64_t plan = dump_folder().empty() ? INT64_MAX : occasion.number;
  if (plan == kMostDumpedPlans) std::cerr << "WEFT_DUMP: only the first " << kMostDumpedPlans << " plans are written\n";
  if (plan >= kMostDumpedPlans) return jit::compile(trace, arguments, options);

  jit::Workings workings;
  jit::CompiledTrace compiled = jit::compile(trace, arguments, options, &workings);
  inspection::Report report = inspection::report_of(trace, arguments.scalars, occasion.notes);
  report.title = str("plan ", plan);
  report.cause = occasion.cause;
  report.miss = occasion.miss;
  add_plan(report, trace, compiled, workings);
  write_files(plan, report);
  return compiled;
}

}  // namespace weft::runtime
