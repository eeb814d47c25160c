#include "runtime/evaluation/dump.hpp"

#include <filesystem>
#include <fstream>
#include <iomanip>
#include <iostream>

#include "runtime/evaluation/settings.hpp"

namespace weft::runtime {
namespace {

// A program whose shapes keep changing would otherwise fill the disk.
constexpr int kMostDumpedPlans = 500;

void write_file(int plan, const char* stage, const std::string& text) {
  const std::filesystem::path folder = dump_folder();
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  WEFT_CHECK(!error, "WEFT_DUMP: cannot create the folder ", folder, ": ", error.message());

  const std::filesystem::path path = folder / str("plan-", std::setfill('0'), std::setw(3), plan, ".", stage, ".txt");
  std::ofstream file(path);
  file << text;
  file.close();
  WEFT_CHECK(file.good(), "WEFT_DUMP: cannot write ", path);
}

}  // namespace

jit::CompiledTrace compile_and_dump(const trace::Graph& trace, const jit::Arguments& arguments,
                                    const jit::Options& options, const Occasion& occasion) {
  const int64_t plan = dump_folder().empty() ? INT64_MAX : occasion.number;
  if (plan == kMostDumpedPlans) std::cerr << "WEFT_DUMP: only the first " << kMostDumpedPlans << " plans are written\n";
  if (plan >= kMostDumpedPlans) return jit::compile(trace, arguments, options);

  const auto number = static_cast<int>(plan);
  write_file(number, "why", str("Forced by ", occasion.cause, ".\n", occasion.miss, '\n'));
  write_file(number, "trace", to_text(trace));
  jit::Listings listings;
  jit::CompiledTrace compiled = jit::compile(trace, arguments, options, &listings);
  write_file(number, "simplified", listings.simplified);
  write_file(number, "schedule", listings.schedule);
  write_file(number, "assembly", listings.code);
  return compiled;
}

}  // namespace weft::runtime
