#include <iostream>

#include "weft/ops/creation.hpp"

int main() { std::cout << weft::randint(INT64_MAX, {}).item<int64_t>() << '\n'; }
