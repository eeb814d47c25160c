// The one stream that all of weft's work on a device goes through, in order. Nothing here waits for the device, unless
// it says so, or the host is far ahead.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <span>

#include "kernels/cuda/context.hpp"
#include "kernels/cuda/event.hpp"

namespace weft::kernels::cuda {

// A copy through pinned memory. After a read-back, `pinned` holds the data once `done` has passed.
struct StagedCopy {
  StagedCopy(int device, StreamHandle stream, std::shared_ptr<std::byte> memory)
      : pinned(std::move(memory)), done(device, stream, Timing::off) {}

  std::shared_ptr<std::byte> pinned;
  Event done;
};

// Launches that have been captured, and can be queued again with one call.
using Graph = std::shared_ptr<OpaqueExecutable>;

struct StreamState;

// Locks the device's stream for this thread, and makes the device's context current. A thread may nest these.
class Stream {
 public:
  explicit Stream(int device);

  int device() const { return device_; }
  // What launches go to. While a graph is being captured, that is another stream.
  StreamHandle handle() const;

  // `bytes` may change as soon as this returns.
  void upload(Address target, std::span<const std::byte> bytes);
  std::shared_ptr<const StagedCopy> read_back(Address source, int64_t bytes);
  void copy(Address target, Address source, int64_t bytes);
  void clear(Address target, int64_t bytes);

  // The driver copies the parameters.
  void launch(FunctionHandle function, int64_t blocks, int threads, void** parameters);
  void launch(const Graph& graph);
  // Records `launches` without running them. They may only be grid launches and library calls.
  Graph capture(const std::function<void()>& launches);

  std::unique_ptr<Event> mark(Timing timing = Timing::off);
  // Later work waits for an event of any device.
  void follow(const Event& event);

 private:
  std::shared_ptr<const StagedCopy> keep_until_done(std::shared_ptr<std::byte> pinned, int64_t bytes);
  void retire_finished_work();

  int device_;
  StreamState& state_;
  std::unique_lock<std::recursive_mutex> lock_;
  Current current_;
};

// Calls `destroy`, in the device's context, some time after the work that is queued now. This is for destructors: it
// calls neither the driver nor takes the stream.
void destroy_later(int device, std::function<void()> destroy);

// These two wait.
void synchronize(int device);
void download(int device, Address source, std::span<std::byte> target);

// Waits for each device that has been used. It loads no library.
void synchronize_used_devices();

void copy_between(int target_device, Address target, int source_device, Address source, int64_t bytes);

}  // namespace weft::kernels::cuda
