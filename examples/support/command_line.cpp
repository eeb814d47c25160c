#include "examples/support/command_line.hpp"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <iomanip>
#include <iostream>
#include <stdexcept>
#include <weft/error.hpp>

namespace examples {
namespace {

struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

bool takes_value(const Flag& flag) { return !std::holds_alternative<bool*>(flag.target); }

void print_help(const std::string& program, const char* summary, const std::vector<Flag>& flags) {
  const auto print_line = [](const std::string& name, const std::string& help) {
    std::cout << "  " << std::left << std::setw(20) << name << help << '\n';
  };
  std::cout << "usage: " << program << " [FLAG...]\n" << summary << "\n\n";
  for (const Flag& flag : flags) {
    const std::string usual = std::visit([](const auto* value) { return weft::str(*value); }, flag.target);
    print_line(weft::str(flag.name, takes_value(flag) ? " VALUE" : ""),
               flag.help + (takes_value(flag) && !usual.empty() ? " (default " + usual + ")" : ""));
  }
  print_line("--help", "prints this");
}

void require_value(const std::string& flag, const std::string& value) {
  if (value.empty()) throw UsageError(flag + " needs a value");
}

int64_t parse_number(const std::string& flag, const std::string& value, int64_t least) {
  require_value(flag, value);
  int64_t number = 0;
  const char* end = value.data() + value.size();
  const auto [stop, error] = std::from_chars(value.data(), end, number);
  if (error == std::errc::result_out_of_range) throw UsageError(flag + " " + value + " is out of range");
  if (error != std::errc() || stop != end || number < least) {
    throw UsageError(flag + " needs a whole number of at least " + std::to_string(least) + ", not '" + value + "'");
  }
  return number;
}

weft::Device parse_device(const std::string& flag, const std::string& value) {
  require_value(flag, value);
  try {
    return value;
  } catch (const weft::Error&) {
    throw UsageError(flag + " needs cpu, cuda or cuda:N, not '" + value + "'");
  }
}

void set_flag(const Flag& flag, const std::string& value) {
  if (const auto* text = std::get_if<std::string*>(&flag.target)) {
    require_value(flag.name, value);
    **text = value;
  } else if (const auto* number = std::get_if<int64_t*>(&flag.target)) {
    **number = parse_number(flag.name, value, flag.least);
  } else if (const auto* device = std::get_if<weft::Device*>(&flag.target)) {
    **device = parse_device(flag.name, value);
  } else {
    if (!value.empty()) throw UsageError(weft::str(flag.name, " takes no value"));
    *std::get<bool*>(flag.target) = false;
  }
}

// Accepts both "--flag value" and "--flag=value".
void parse(const std::vector<std::string>& words, const std::vector<Flag>& flags) {
  for (size_t i = 0; i < words.size(); ++i) {
    const size_t equals = words[i].find('=');
    const std::string name = words[i].substr(0, equals);
    const auto flag = std::ranges::find(flags, name, &Flag::name);
    if (flag == flags.end()) throw UsageError("unknown argument '" + name + "'");
    if (equals != std::string::npos) {
      set_flag(*flag, words[i].substr(equals + 1));
    } else {
      const bool has_value = takes_value(*flag) && i + 1 < words.size() && !words[i + 1].starts_with("--");
      set_flag(*flag, has_value ? words[++i] : "");
    }
  }
}

}  // namespace

int run(int argc, char** argv, const char* summary, const std::vector<Flag>& flags, const std::function<void()>& work) {
  const std::string program = std::filesystem::path(argv[0]).filename();
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (std::ranges::any_of(words, [](const std::string& word) { return word == "--help" || word == "-h"; })) {
    print_help(program, summary, flags);
    return 0;
  }
  try {
    parse(words, flags);
    work();
    return 0;
  } catch (const UsageError& error) {
    std::cerr << program << ": " << error.what() << "; see --help\n";
    return 2;
  } catch (const std::exception& error) {
    std::cerr << program << ": " << error.what() << '\n';
    return 1;
  }
}

}  // namespace examples
