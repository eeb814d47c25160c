// CLI11 is slow to compile, so this is the only file that includes it.
#include "examples/support/command_line.hpp"

#include <CLI/CLI.hpp>
#include <cmath>
#include <filesystem>
#include <iostream>
#include <weft/error.hpp>

namespace examples {
namespace {

void add_option(CLI::App& app, const Flag& flag, std::string* text) {
  app.add_option(flag.name, *text, flag.help)->capture_default_str();
}

// CLI11 reads a number that overflows as the largest one, so the range stops short of that.
void add_option(CLI::App& app, const Flag& flag, int64_t* number) {
  app.add_option(flag.name, *number, flag.help)
      ->capture_default_str()
      ->check(CLI::Range(flag.least, INT64_MAX - 1).description(""));
}

void add_option(CLI::App& app, const Flag& flag, double* number) {
  const auto set = [name = flag.name, number](double value) {
    if (!std::isfinite(value) || value < 0) throw CLI::ValidationError(name, "must be a number that is not negative");
    *number = value;
  };
  app.add_option_function<double>(flag.name, set, flag.help)->default_str(weft::str(*number));
}

void add_option(CLI::App& app, const Flag& flag, weft::Device* device) {
  const auto set = [name = flag.name, device](const std::string& value) {
    try {
      *device = weft::Device(value);
    } catch (const weft::Error&) {
      throw CLI::ValidationError(name, "'" + value + "' is not cpu, cuda or cuda:N");
    }
  };
  app.add_option_function<std::string>(flag.name, set, flag.help)->default_str(weft::str(*device));
}

void add_option(CLI::App& app, const Flag& flag, bool* is_on) {
  app.add_flag_callback(flag.name, [is_on] { *is_on = false; }, flag.help);
}

}  // namespace

int run(int argc, char** argv, const char* summary, const std::vector<Flag>& flags, const std::function<void()>& work) {
  CLI::App app(summary, std::filesystem::path(argv[0]).filename());
  app.option_defaults()->take_last();  // So that a user's flag overrides a script's.
  for (const Flag& flag : flags) std::visit([&](auto* target) { add_option(app, flag, target); }, flag.target);
  try {
    app.parse(argc, argv);
    work();
    return 0;
  } catch (const CLI::Success& help) {
    return app.exit(help);
  } catch (const CLI::ParseError& error) {
    std::cerr << app.get_name() << ": " << error.what() << "; see --help\n";
    return 2;
  } catch (const std::exception& error) {
    std::cerr << app.get_name() << ": " << error.what() << '\n';
    return 1;
  }
}

}  // namespace examples
