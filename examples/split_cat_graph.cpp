// Draws a split, some work on its pieces and a cat, which together are one kernel. It computes nothing.
#include <iostream>
#include <vector>
#include <weft/weft.hpp>

int main(int argc, char** argv) try {
  if (argc != 2 || argv[1][0] == '-') {
    std::cerr << "usage: split_cat_graph FILE.html|svg|dot|json|txt\n";
    return 2;
  }
  const weft::Tensor x = weft::named(weft::randn({1024, 768}), "x");
  weft::eval({x});

  const std::vector<weft::Tensor> part = x.chunk(3, 1);
  const weft::Tensor y = weft::cat({part[0] * part[1].sigmoid(), part[2].relu()}, 1) * 0.5;
  weft::graph({weft::named(y, "y")}).save(argv[1]);
} catch (const weft::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
