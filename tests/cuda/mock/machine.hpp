// What a kernel that was built for the host calls, and how the driver calls it. It includes nothing, so that a kernel
// compiles quickly.
#pragma once

namespace mock {

struct Index {
  unsigned x = 0;
};

enum class Shuffle : unsigned char { butterfly, up };

struct Machine {
  Index thread;
  Index block;
  void* (*translate)(unsigned long long address) = nullptr;
  void (*barrier)(int line) = nullptr;
  unsigned long long (*shuffle)(int line, Shuffle kind, unsigned mask, unsigned long long value,
                                int distance) = nullptr;
};

// A module has one for each kernel, named NAME_entry.
struct Entry {
  void (*call)(void** parameters) = nullptr;
  const unsigned* parameter_bytes = nullptr;  // It ends with 0.
  int most_threads = 0;
};

}  // namespace mock
