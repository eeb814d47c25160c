#include "compute.hpp"

int main() { return weft_trains() ? 0 : 1; }
