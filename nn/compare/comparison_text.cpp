// A comparison as a table.
#include <cmath>
#include <iomanip>
#include <ostream>

#include "weft/compare.hpp"
#include "weft/table_text.hpp"

namespace weft {
namespace {

using detail::bytes_text;
using detail::seconds_text;
using detail::three_digits;

std::string count_text(double mean) {
  return str(std::fixed, std::setprecision(mean == std::floor(mean) ? 0 : 1), mean);
}

std::string cost_table(const StepCost& fused, const StepCost& eager) {
  std::vector<std::vector<std::string>> rows{{"", "fused", "eager", "eager / fused"}};
  const auto add = [&](const char* name, auto field, std::string (*text)(double)) {
    const auto in_fused = static_cast<double>(fused.*field);
    const auto in_eager = static_cast<double>(eager.*field);
    rows.push_back({name, text(in_fused), text(in_eager), in_fused > 0 ? three_digits(in_eager / in_fused) : "-"});
  };
  const auto spread = [](const StepCost& cost) {
    return seconds_text(cost.lower_quartile) + " to " + seconds_text(cost.upper_quartile);
  };
  add("step time", &StepCost::seconds, seconds_text);
  rows.push_back({"  middle half", spread(fused), spread(eager)});
  add("evaluations", &StepCost::evaluations, count_text);
  add("launches", &StepCost::kernels, count_text);
  add("bytes moved", &StepCost::bytes_moved, bytes_text);
  add("peak memory", &StepCost::peak_bytes, bytes_text);
  rows.push_back({"compile time", seconds_text(fused.compile_seconds), seconds_text(eager.compile_seconds)});
  return detail::table_text(rows, "lrrr");
}

std::string verdict(const Comparison& comparison) {
  const std::optional<int64_t> steps = comparison.steps_to_repay();
  return str("Fused is ", three_digits(comparison.speedup()), " times as fast, and ",
             steps ? str("repays its compile time in ", *steps, *steps == 1 ? " step" : " steps")
                   : "never repays its compile time",
             ".\n");
}

std::string difference_line(const char* subject, const std::optional<Difference>& difference) {
  if (!difference) return "";
  if (difference->absolute == 0) return str("The modes' ", subject, " are equal.\n");
  return str("The modes' ", subject, " differ by at most ", std::setprecision(2), difference->absolute, " (",
             difference->where, ").\n");
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Comparison& comparison) {
  out << str("Fused against eager, over ", comparison.timed_steps, " steps of each:\n")
      << cost_table(comparison.fused, comparison.eager) << verdict(comparison)
      << difference_line("results", comparison.in_results)
      << difference_line("parameters and gradients", comparison.in_state);
  if (!comparison.is_repeatable)
    out << "Two fused steps from the same state differ too: the step changes something that was not listed.\n";
  return out;
}

}  // namespace weft
