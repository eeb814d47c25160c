// While it lives, the program's locale writes 1234.5 as 1.234,5.
#pragma once

#include <locale>
#include <string>

namespace weft::support {

class GroupedDigits {
 public:
  GroupedDigits() = default;
  GroupedDigits(const GroupedDigits&) = delete;
  GroupedDigits& operator=(const GroupedDigits&) = delete;
  ~GroupedDigits() { std::locale::global(before_); }

 private:
  struct Marks : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
    char do_thousands_sep() const override { return '.'; }
    std::string do_grouping() const override { return "\3"; }
  };

  std::locale before_ = std::locale::global(std::locale(std::locale::classic(), new Marks));
};

}  // namespace weft::support
