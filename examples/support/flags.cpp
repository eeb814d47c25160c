#include "examples/support/flags.hpp"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <iostream>
#include <stdexcept>
#include <vector>
#include <weft/error.hpp>

namespace examples {
namespace {

struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

void print_help(const std::string& program) {
  const Flags usual;
  std::cout << "usage: " << program << " [FLAG...]\n"
            << "Trains a classifier on Fashion-MNIST, then compares its step fused and eager.\n\n"
            << "  --data DIR       the folder of IDX files, gzipped or plain (default " << usual.data << ")\n"
            << "  --device NAME    cpu, cuda or cuda:N (default " << usual.device << ")\n"
            << "  --epochs N       passes over the training images (default " << usual.epochs << ")\n"
            << "  --batch-size N   images in a step (default " << usual.batch_size << ")\n"
            << "  --seed N         for the initial weights and the shuffling (default " << usual.seed << ")\n"
            << "  --graph FILE     saves the graph of one step, as .html, .svg, .dot, .json or .txt\n"
            << "  --no-comparison  only trains\n"
            << "  --help           prints this\n";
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

void set_flag(Flags& flags, const std::string& flag, const std::string& value) {
  if (flag == "--data") {
    require_value(flag, value);
    flags.data = value;
  } else if (flag == "--device") {
    flags.device = parse_device(flag, value);
  } else if (flag == "--graph") {
    require_value(flag, value);
    flags.graph = value;
  } else if (flag == "--epochs") {
    flags.epochs = parse_number(flag, value, 1);
  } else if (flag == "--batch-size") {
    flags.batch_size = parse_number(flag, value, 1);
  } else if (flag == "--seed") {
    flags.seed = parse_number(flag, value, 0);
  } else {
    throw UsageError("unknown argument '" + flag + "'");
  }
}

// Accepts both "--flag value" and "--flag=value".
Flags parse(const std::vector<std::string>& words) {
  Flags flags;
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    if (word == "--no-comparison") {
      flags.compares = false;
    } else if (const size_t equals = word.find('='); equals != std::string::npos) {
      set_flag(flags, word.substr(0, equals), word.substr(equals + 1));
    } else {
      const bool has_value = i + 1 < words.size() && !words[i + 1].starts_with("--");
      set_flag(flags, word, has_value ? words[++i] : "");
    }
  }
  return flags;
}

}  // namespace

int run(int argc, char** argv, void (*train)(const Flags&)) {
  const std::string program = std::filesystem::path(argv[0]).filename();
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (std::ranges::any_of(words, [](const std::string& word) { return word == "--help" || word == "-h"; })) {
    print_help(program);
    return 0;
  }
  try {
    const Flags flags = parse(words);
    const weft::DefaultDeviceGuard device(flags.device);
    train(flags);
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
