// Runs a launch. Blocks take turns, and a block's threads are fibers. A warp runs as far ahead of the others as its
// barriers let it, so a missing one shows in one of the two orders.
#include <array>
#include <boost/context/fiber.hpp>
#include <span>
#include <sstream>

#include "tests/cuda/mock/state.hpp"

namespace mock {
namespace {

using boost::context::fiber;

constexpr int kWarp = 32;

enum class State : uint8_t { runnable, at_barrier, at_shuffle, done };

struct Thread {
  State state = State::runnable;
  int line = 0;
  int source_lane = 0;
  uint64_t value = 0;
  fiber context;  // Its own while it waits, and the scheduler's while it runs.
};

// Each thread has the same stack in every block.
struct ReusedStack {
  static constexpr size_t kBytes = size_t{128} << 10;

  boost::context::stack_context allocate() const {
    static auto* const stacks = new std::array<void*, 1024>();
    void*& stack = stacks->at(thread);
    if (stack == nullptr) stack = std::malloc(kBytes);
    boost::context::stack_context context;
    context.size = kBytes;
    context.sp = static_cast<std::byte*>(stack) + kBytes;
    return context;
  }
  void deallocate(boost::context::stack_context& /*stack*/) const {}

  size_t thread = 0;
};

int running_device = 0;
Thread* running = nullptr;

[[noreturn]] void fault(const std::string& what) {
  die("in thread " + std::to_string(machine.thread.x) + " of block " + std::to_string(machine.block.x) + ", " + what);
}

void wait(State state, int line) {
  Thread& self = *running;
  self.state = state;
  self.line = line;
  fiber scheduler = std::move(self.context).resume();
  self.context = std::move(scheduler);
}

void* translate(unsigned long long address) {
  std::byte* const memory = bytes_at(running_device, address, 1);
  if (memory == nullptr)
    fault((std::ostringstream() << "address 0x" << std::hex << address << " is not in the device's memory").str());
  return memory;
}

void barrier(int line) { wait(State::at_barrier, line); }

unsigned long long shuffle(int line, Shuffle kind, unsigned mask, unsigned long long value, int distance) {
  if (mask != ~0U) fault("a shuffle leaves out some lanes");
  const int lane = static_cast<int>(machine.thread.x) % kWarp;
  const int source = kind == Shuffle::butterfly ? lane ^ distance : lane - distance;
  running->source_lane = source >= 0 && source < kWarp ? source : lane;
  running->value = value;
  wait(State::at_shuffle, line);
  return running->value;
}

class Block {
 public:
  Block(const Entry& entry, int threads, void** parameters, bool is_backward)
      : entry_(entry), parameters_(parameters), is_backward_(is_backward), threads_(threads) {}

  void run() {
    for (Thread& thread : threads_) thread.state = State::runnable;
    const size_t warps = (threads_.size() + kWarp - 1) / kWarp;
    do {
      for (size_t turn = 0; turn < warps; ++turn) run_warp(kWarp * (is_backward_ ? warps - 1 - turn : turn));
    } while (release(threads_, State::at_barrier, "a barrier"));
  }

 private:
  // False if none waits in this state.
  static bool release(std::span<Thread> threads, State state, const char* what) {
    const auto first = std::ranges::find(threads, state, &Thread::state);
    if (first == threads.end()) return false;
    const int line = first->line;
    for (Thread& thread : threads) {
      if (thread.state != state || thread.line != line)
        fault(std::string("only some threads reach ") + what + " on line " + std::to_string(line));
      thread.state = State::runnable;
    }
    return true;
  }

  void run_warp(size_t first) {
    const std::span lanes = std::span(threads_).subspan(first, std::min<size_t>(kWarp, threads_.size() - first));
    while (true) {
      for (size_t turn = 0; turn < lanes.size(); ++turn)
        resume(first + (is_backward_ ? lanes.size() - 1 - turn : turn));
      if (!release(lanes, State::at_shuffle, "a shuffle")) return;
      std::array<uint64_t, kWarp> offered{};
      std::ranges::transform(lanes, offered.begin(), &Thread::value);
      for (Thread& lane : lanes) lane.value = offered.at(lane.source_lane);
    }
  }

  void resume(size_t index) {
    Thread& thread = threads_[index];
    if (thread.state != State::runnable) return;
    if (!thread.context) {
      thread.context = fiber(std::allocator_arg, ReusedStack{index}, [&thread, this](fiber&& scheduler) {
        thread.context = std::move(scheduler);
        entry_.call(parameters_);
        thread.state = State::done;
        return std::move(thread.context);
      });
    }
    running = &thread;
    machine.thread.x = static_cast<unsigned>(index);
    fiber waiting = std::move(thread.context).resume();
    thread.context = std::move(waiting);
  }

  const Entry& entry_;
  void** parameters_;
  bool is_backward_;
  std::vector<Thread> threads_;
};

}  // namespace

Machine machine{.thread = {}, .block = {}, .translate = translate, .barrier = barrier, .shuffle = shuffle};

void run_grid(int device, const Entry& entry, unsigned blocks, int threads, void** parameters) {
  const bool is_backward = setting("MOCK_CUDA_ORDER") == "backward";
  running_device = device;
  Block block(entry, threads, parameters, is_backward);
  for (unsigned turn = 0; turn < blocks; ++turn) {
    machine.block.x = is_backward ? blocks - 1 - turn : turn;
    block.run();
  }
}

}  // namespace mock
