// While it lives, the program's locale writes 1234.5 as 1.234,5, or with another separator.
#pragma once

#include <locale>
#include <string>

namespace weft::support {

class GroupedDigits {
 public:
  explicit GroupedDigits(char separator = '.')
      : before_(std::locale::global(std::locale(std::locale::classic(), new Marks(separator)))) {}
  GroupedDigits(const GroupedDigits&) = delete;
  GroupedDigits& operator=(const GroupedDigits&) = delete;
  ~GroupedDigits() { std::locale::global(before_); }

 private:
  struct Marks : std::numpunct<char> {
    explicit Marks(char mark) : separator(mark) {}
    char do_decimal_point() const override { return ','; }
    char do_thousands_sep() const override { return separator; }
    std::string do_grouping() const override { return "\3"; }

    char separator;
  };

  std::locale before_;
};

}  // namespace weft::support
