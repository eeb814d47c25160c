// Judges a random program's runs, in each setting, by its run in reference mode.
#pragma once

#include "jit/options.hpp"
#include "tests/runtime/programs/program.hpp"
#include "tests/support/guard_page_allocator.hpp"

namespace weft::programs {

// One way to run a program.
struct Setting {
  jit::Options options{};
  Mode mode = Mode::fused;
  std::optional<support::GuardedEnd> guarded_end{};

  friend std::ostream& operator<<(std::ostream& out, const Setting& setting);
};

// Each thread count, eager mode, guard pages at either end, and each pass switched off.
std::vector<Setting> settings_to_try(kernels::Isa isa, uint64_t seed);

// Compares runs of one program with its run in reference mode.
class Oracle {
 public:
  explicit Oracle(Program program) : program_(std::move(program)) {}
  // Compares them with these observations instead.
  Oracle(Program program, std::vector<Observation> expected)
      : program_(std::move(program)), expected_(std::move(expected)) {}

  // The first wrong value or exception in this setting.
  std::optional<std::string> find_mismatch(const Setting& setting);
  // Whether reference mode has run the program without an exception.
  bool is_valid() const { return expected_.has_value(); }

 private:
  // How far the reference itself moves when its inputs move by a few roundings.
  double sensitivity(size_t observation);

  Program program_;
  std::optional<std::vector<Observation>> expected_;
  std::vector<std::vector<Observation>> disturbed_;
};

// Removes steps for as long as the program still fails.
Program shrink(Program program, const std::function<bool(const Program&)>& fails);

}  // namespace weft::programs
