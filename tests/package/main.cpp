#include "compute.hpp"

int main() { return weft_computes() ? 0 : 1; }
