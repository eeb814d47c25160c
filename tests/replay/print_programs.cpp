// Writes the programs of the first seeds as C++.
//   print_programs COUNT FILE
#include <fstream>
#include <iostream>

#include "tests/runtime/programs/generator.hpp"

int main(int argc, char** argv) try {
  WEFT_CHECK(argc == 3, "usage: print_programs COUNT FILE");
  std::ofstream file(argv[2]);
  for (int seed = 0; seed < std::stoi(argv[1]); ++seed) file << weft::programs::generate_program(seed) << '\n';
  return file.flush() ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
