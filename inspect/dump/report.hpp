// One plan, described in strings and numbers. Every format is written from this, and knows nothing of the compiler.
// Nodes, launches and listings are named by their positions. An empty string means that nothing is known. Where sizes
// are symbolic, bytes and operations are counted at the size hints.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace weft::inspection {

constexpr int32_t kNone = -1;
// The dtype of a node that has several results.
constexpr std::string_view kTuple = "tuple";

enum class Phase : uint8_t { forward, backward, update };

// How a node is drawn, and whether it is shown at first.
enum class Kind : uint8_t {
  input,
  number,  // A scalar, constant or size.
  view,    // Index arithmetic that keeps every element.
  split,
  join,
  pointwise,
  reduction,
  matmul,    // Also any call of a whole op, such as a convolution. The JSON calls this kind "product".
  indexing,  // Gathers, scatters, sorts, scans and masks.
  external,
};

enum class Role : uint8_t {
  none,
  result,
  update,  // A result that may be written over an input.
};

struct Operand {
  int32_t node = 0;
  std::string range{};  // The part that a split takes, or that the operand fills in a cat: "[:, 0:128]".
};

struct Node {
  std::string op{};          // "split_with_sizes"
  std::string attributes{};  // "dim=1 start=3"
  std::string value{};       // Of a number. A scalar's is that of the run which built the plan.
  Kind kind = Kind::pointwise;
  std::string dtype{};
  std::vector<std::string> shape{};
  std::vector<Operand> operands{};
  std::string name{};    // The user's, or a parameter's path.
  std::string called{};  // The op that the program called: "dropout".
  std::string module{};  // "blocks.0.attn"
  std::string source{};  // "model.cpp:42"
  Phase phase = Phase::forward;
  Role role = Role::none;
  // The launches that compute it, in order: several if it is rematerialized or split, and none for inputs and most
  // views.
  std::vector<int32_t> launches{};
};

struct Symbol {
  std::string name{};    // "s0"
  std::string source{};  // "scalar 2" or "%4[0]"
  std::string bound{};
};

struct Trace {
  std::vector<Symbol> symbols{};
  std::vector<Node> nodes{};  // Operands come before their users.
  std::vector<int32_t> outputs{};
};

// The code of a loop, or of a matmul's register tile. Many kernels may share one listing.
struct Listing {
  std::string title{};
  std::string ir{};
  std::string code{};  // Empty if it is interpreted.
};

struct Kernel {
  std::string kind{};     // "loop", "matmul", "pack", or a library kernel's name.
  std::string extents{};  // "[64, 128]"
  std::string ops{};      // Of a loop: "mul max"
  int32_t group = 0;      // Its fusion group, within the launch.
  int32_t listing = kNone;
};

struct Launch {
  std::vector<Kernel> kernels{};
  int threads = 1;
  int64_t bytes_read = 0;
  int64_t bytes_written = 0;
  int64_t flops = 0;
  std::string reason{};  // Why it is not part of the launch before it.
  int64_t runs = 0;      // Those that were timed.
  double seconds = 0;    // Their mean.
};

// A value that one launch stores and a later one reads.
struct Boundary {
  int32_t from = 0;
  int32_t to = 0;
  int32_t node = kNone;  // In the recorded trace. None if the compiler made the value up, as it does a packed weight.
  std::string buffer{};
  int64_t bytes = 0;
  std::string reason{};  // Why the reader could not take it in registers or in cache.
};

enum class Place : uint8_t {
  input,
  output,
  arena,    // Shared by the plan's temporaries, by lifetime.
  scratch,  // One block of rows, in each thread's private memory.
  own,      // Allocated separately, because it is live while a data-dependent size is computed.
};

struct Buffer {
  std::string name{};    // As in the schedule.
  int32_t node = kNone;  // What it holds, in the recorded trace.
  int64_t bytes = 0;
  Place place = Place::arena;
  int64_t offset = 0;  // In the arena or the scratch.
  int32_t first_launch = kNone;
  int32_t last_launch = kNone;
  std::string reuses{};  // The input that an output is written over.
};

struct Memory {
  std::vector<Buffer> buffers{};
  int64_t arena_bytes = 0;
  int64_t scratch_bytes = 0;  // For each thread.
};

struct Report {
  std::string title{};
  std::string cause{};               // What forced the evaluation.
  std::string miss{};                // What differed from the nearest cached plan.
  std::string target{};              // "avx2, 2 threads"
  std::vector<std::string> notes{};  // Whatever else a reader should know, in sentences.
  Trace recorded{};
  Trace simplified{};
  std::vector<Launch> launches{};
  std::vector<Boundary> boundaries{};
  std::vector<Listing> listings{};
  std::string schedule{};
  Memory memory{};
};

}  // namespace weft::inspection
