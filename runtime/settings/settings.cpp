#include "runtime/settings/settings.hpp"

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstdlib>
#include <sstream>

#include "jit/memory_budget.hpp"
#include "kernels/code_memory.hpp"
#include "kernels/processors.hpp"

namespace weft {
namespace runtime {
namespace {

constexpr int kMostThreads = 1024;
constexpr std::array<std::string_view, 3> kModeNames{"fused", "eager", "reference"};

std::string environment(const char* variable) {
  const char* const value = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe): weft never sets one
  return value != nullptr ? value : "";
}

template <class Enum>
Enum parse_choice(const char* variable, std::string_view value, ArrayRef<std::string_view> names) {
  const auto* const match = std::ranges::find(names, value);
  WEFT_CHECK(match != names.end(), variable, ": unknown value '", value, "'; the valid ones are ", names);
  return static_cast<Enum>(match - names.begin());
}

Mode default_mode() {
  static const Mode mode = [] {
    const std::string value = environment("WEFT_MODE");
    return value.empty() ? Mode::fused : parse_choice<Mode>("WEFT_MODE", value, kModeNames);
  }();
  return mode;
}

jit::Options options_from_environment() {
  jit::Options options{.isa = kernels::host_isa(),
                       .threads = static_cast<int16_t>(std::min(kernels::usable_processors(), kMostThreads))};
  if (const std::string value = environment("WEFT_VERIFY"); !value.empty())
    options.verifies = parse_choice<bool>("WEFT_VERIFY", value, {"0", "1"});
  if (const std::string value = environment("WEFT_ISA"); !value.empty()) {
    const auto isa = parse_choice<kernels::Isa>("WEFT_ISA", value, kernels::kIsaNames);
    WEFT_CHECK(isa <= options.isa, "WEFT_ISA: this processor cannot run ", value, "; the best that it runs is ",
               isa_name(options.isa));
    options.isa = isa;
  }
  options.has_bfloat16_dot = options.isa == kernels::Isa::avx512 && kernels::host_has_bfloat16_dot();
  if (options.isa != kernels::Isa::portable) kernels::try_loading_code();
  if (const std::string value = environment("WEFT_NUM_THREADS"); !value.empty()) {
    const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), options.threads);
    WEFT_CHECK(error == std::errc() && *end == '\0' && options.threads >= 1 && options.threads <= kMostThreads,
               "WEFT_NUM_THREADS: '", value, "' is not a whole number from 1 to ", kMostThreads);
  }
  if (const std::string value = environment("WEFT_MEMORY_MB"); !value.empty()) {
    int32_t mebibytes = 0;
    const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), mebibytes);
    WEFT_CHECK(error == std::errc() && *end == '\0' && mebibytes >= 0, "WEFT_MEMORY_MB: '", value,
               "' is not a whole number of mebibytes");
    jit::memory_budget = int64_t{mebibytes} << 20;
  }
  std::istringstream passes(environment("WEFT_DISABLE"));
  for (std::string name; std::getline(passes, name, ',');) {
    options.disable(parse_choice<jit::Pass>("WEFT_DISABLE", name, jit::kPassNames));
  }
  return options;
}

std::atomic<jit::Options>& process_options() {
  static std::atomic<jit::Options> options{options_from_environment()};
  return options;
}

thread_local constinit std::optional<Mode> thread_mode;

}  // namespace

jit::Options current_options(int8_t device) {
  jit::Options options = process_options().load(std::memory_order_relaxed);
  if (kernels::is_code_refused()) [[unlikely]]
    options.isa = kernels::Isa::portable;
  if (current_mode() == Mode::reference) {
    options = {.verifies = options.verifies};
    options.disable_all();
  }
  // Neither the instruction set nor the thread count matters to a GPU's plan.
  if (device >= 0) {
    options = {.device = device,
               .disabled_passes = options.disabled_passes,
               .verifies = options.verifies,
               .saves_any_memory = options.saves_any_memory,
               .uses_cudnn = options.uses_cudnn,
               .convolves_in_tf32 = options.convolves_in_tf32};
  }
  return options;
}

jit::Options options_of_process() { return process_options().load(); }

jit::Options exchange_options(const jit::Options& options) { return process_options().exchange(options); }

}  // namespace runtime

Mode current_mode() {
  if (!runtime::thread_mode) [[unlikely]]
    runtime::thread_mode = runtime::default_mode();
  return *runtime::thread_mode;
}

ModeGuard::ModeGuard(Mode mode) : previous_(current_mode()) { runtime::thread_mode = mode; }

ModeGuard::~ModeGuard() { runtime::thread_mode = previous_; }

int get_num_threads() { return runtime::process_options().load().threads; }

void set_num_threads(int threads) {
  WEFT_CHECK(threads >= 1 && threads <= runtime::kMostThreads, "set_num_threads: ", threads, " is not from 1 to ",
             runtime::kMostThreads);
  jit::Options options = runtime::process_options().load();
  options.threads = static_cast<int16_t>(threads);
  runtime::exchange_options(options);
}

const char* current_isa() { return isa_name(runtime::current_options().isa).data(); }

}  // namespace weft
