// Succeeds if it runs on two ranks, and they can add.
#include <weft/distributed/collectives.hpp>
#include <weft/ops/creation.hpp>

int main() try { return weft::distributed::all_reduce(weft::ones({})).item<float>() == 2 ? 0 : 1; } catch (...) {
  return 2;
}
