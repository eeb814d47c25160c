#include "kernels/cuda/stream.hpp"

#include <algorithm>
#include <cstring>
#include <deque>
#include <utility>

#include "kernels/cuda/memory.hpp"

namespace weft::kernels::cuda {
namespace {

constexpr int64_t kLargestPiece = int64_t{4} << 20;
// With more than this in flight, the host waits for the oldest copy.
constexpr int64_t kMostStagedBytes = int64_t{128} << 20;
constexpr size_t kMostStagedCopies = 4096;

using Destructors = std::vector<std::function<void()>>;

struct UsedDevices {
  std::mutex mutex;
  std::vector<int> list;
};

UsedDevices& used_devices() {
  static auto* const instance = new UsedDevices();
  return *instance;
}

}  // namespace

struct StreamState {
  struct InFlight {
    std::shared_ptr<const StagedCopy> copy;
    int64_t bytes = 0;
    Destructors destructors;
  };

  explicit StreamState(int device) {
    const Current current(device);
    // A blocking stream keeps its order with the default one, and so with most code that is handed a data_ptr().
    // Capturing on such a stream would make that code fail, so there is a second one.
    check(driver().create_stream(&main, kBlockingStream), "make a stream");
    check(driver().create_stream(&for_capture, kNonBlockingStream), "make a stream");
    const std::scoped_lock lock(used_devices().mutex);
    used_devices().list.push_back(device);
  }

  std::recursive_mutex mutex;
  StreamHandle main = nullptr;
  StreamHandle for_capture = nullptr;
  bool is_capturing = false;
  std::deque<InFlight> in_flight;
  int64_t staged_bytes = 0;

  std::mutex destructors_mutex;
  Destructors destructors;  // They are attached to the next copy, and run once it has finished.
};

Stream::Stream(int device)
    : device_(device), state_(per_device<StreamState>(device)), lock_(state_.mutex), current_(device) {}

StreamHandle Stream::handle() const { return state_.is_capturing ? state_.for_capture : state_.main; }

void Stream::retire_finished_work() {
  while (!state_.in_flight.empty()) {
    const Event& oldest = state_.in_flight.front().copy->done;
    if (!oldest.has_passed()) {
      if (state_.staged_bytes <= kMostStagedBytes && state_.in_flight.size() <= kMostStagedCopies) return;
      oldest.wait();
    }
    const StreamState::InFlight finished = std::move(state_.in_flight.front());
    state_.in_flight.pop_front();
    state_.staged_bytes -= finished.bytes;
    for (const auto& destroy : finished.destructors) destroy();
  }
}

std::shared_ptr<const StagedCopy> Stream::keep_until_done(std::shared_ptr<std::byte> pinned, int64_t bytes) {
  auto copy = std::make_shared<const StagedCopy>(device_, state_.main, std::move(pinned));
  const std::scoped_lock lock(state_.destructors_mutex);
  state_.in_flight.push_back({.copy = copy, .bytes = bytes, .destructors = std::exchange(state_.destructors, {})});
  state_.staged_bytes += bytes;
  return copy;
}

void Stream::upload(Address target, std::span<const std::byte> bytes) {
  for (int64_t done = 0; done < std::ssize(bytes); done += kLargestPiece) {
    const int64_t piece = std::min(kLargestPiece, std::ssize(bytes) - done);
    retire_finished_work();
    std::shared_ptr<std::byte> pinned = allocate_pinned(device_, piece);
    std::memcpy(pinned.get(), bytes.data() + done, piece);
    check(driver().copy_to_device(target + done, pinned.get(), piece, state_.main), "copy to the device");
    keep_until_done(std::move(pinned), piece);
  }
}

std::shared_ptr<const StagedCopy> Stream::read_back(Address source, int64_t bytes) {
  retire_finished_work();
  std::shared_ptr<std::byte> pinned = allocate_pinned(device_, bytes);
  check(driver().copy_to_host(pinned.get(), source, bytes, state_.main), "copy from the device");
  return keep_until_done(std::move(pinned), bytes);
}

// NOLINTBEGIN(readability-make-member-function-const): queueing work changes the stream.

void Stream::copy(Address target, Address source, int64_t bytes) {
  if (bytes > 0) check(driver().copy_on_device(target, source, bytes, state_.main), "copy on the device");
}

void Stream::clear(Address target, int64_t bytes) { check(driver().fill(target, 0, bytes, handle()), "clear memory"); }

void Stream::launch(FunctionHandle function, int64_t blocks, int threads, void** parameters) {
  check(driver().launch(function, static_cast<unsigned>(blocks), 1, 1, threads, 1, 1, 0, handle(), parameters, nullptr),
        "launch a kernel");
}

void Stream::launch(const Graph& graph) { check(driver().launch_graph(graph.get(), state_.main), "launch a graph"); }

Graph Stream::capture(const std::function<void()>& launches) {
  check(driver().begin_capture(state_.for_capture, kThreadLocalCapture), "begin to capture a graph");
  GraphHandle captured = nullptr;
  const auto end_capture = [&] {
    state_.is_capturing = false;
    return driver().end_capture(state_.for_capture, &captured);
  };
  state_.is_capturing = true;
  try {
    launches();
  } catch (...) {
    if (end_capture() == 0) driver().destroy_graph(captured);
    throw;
  }
  check(end_capture(), "capture a graph");
  ExecutableHandle executable = nullptr;
  const Status status = driver().instantiate(&executable, captured, 0);
  driver().destroy_graph(captured);
  check(status, "instantiate a graph");
  return {executable, [device = device_](ExecutableHandle unused) {
            destroy_later(device, [unused] { driver().destroy_executable(unused); });
          }};
}

std::unique_ptr<Event> Stream::mark(Timing timing) { return std::make_unique<Event>(device_, state_.main, timing); }

void Stream::follow(const Event& event) {
  check(driver().make_stream_wait(state_.main, event.handle(), 0), "order two streams");
}

// NOLINTEND(readability-make-member-function-const)

void destroy_later(int device, std::function<void()> destroy) {
  auto& state = per_device<StreamState>(device);
  const std::scoped_lock lock(state.destructors_mutex);
  state.destructors.push_back(std::move(destroy));
}

void synchronize(int device) {
  const std::unique_ptr<Event> end = Stream(device).mark();
  end->wait();
}

void synchronize_used_devices() {
  std::unique_lock lock(used_devices().mutex);
  const std::vector<int> devices = used_devices().list;
  lock.unlock();
  for (const int device : devices) synchronize(device);
}

// Other threads may use the stream during the waits. The device fills one piece while the host empties the last.
void download(int device, Address source, std::span<std::byte> target) {
  const auto size_of_piece = [&](int64_t start) { return std::min(kLargestPiece, std::ssize(target) - start); };
  const auto request = [&](int64_t start) {
    return start < std::ssize(target) ? Stream(device).read_back(source + start, size_of_piece(start)) : nullptr;
  };
  std::shared_ptr<const StagedCopy> next = request(0);
  for (int64_t start = 0; next; start += kLargestPiece) {
    const std::shared_ptr<const StagedCopy> piece = std::exchange(next, request(start + kLargestPiece));
    piece->done.wait();
    std::memcpy(target.data() + start, piece->pinned.get(), size_of_piece(start));
  }
}

// Each stream waits for the other: the target's for the data, and the source's before it can reuse the memory.
void copy_between(int target_device, Address target, int source_device, Address source, int64_t bytes) {
  if (bytes == 0) return;
  const std::unique_ptr<Event> written = Stream(source_device).mark();
  std::unique_ptr<Event> copied;
  {
    Stream stream(target_device);
    stream.follow(*written);
    check(driver().copy_between(target, per_device<Context>(target_device).handle, source,
                                per_device<Context>(source_device).handle, bytes, stream.handle()),
          "copy between devices");
    copied = stream.mark();
  }
  Stream(source_device).follow(*copied);
}

}  // namespace weft::kernels::cuda
