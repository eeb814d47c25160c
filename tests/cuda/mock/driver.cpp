// libcuda: devices, contexts, memory, streams, events and graphs.
#include <array>
#include <cstdio>
#include <cstring>
#include <iostream>
#include <list>

#include "tests/cuda/mock/exports.hpp"

namespace mock {
namespace {

using Clock = std::chrono::steady_clock;

struct Context {
  int device = 0;
  int capability = 0;
};

struct Event {
  int device = 0;
  bool is_timed = false;
  Stream* stream = nullptr;  // Null until it is recorded.
  size_t position = 0;
  std::shared_ptr<Clock::time_point> time{};

  bool has_passed() const { return stream == nullptr || stream->finished >= position; }
};

struct Graph {
  int device = 0;
  std::vector<Work> work;
};

// Two kinds, so that code for one is refused by the other.
std::array<Context, kDeviceCount> contexts{{{.device = 0, .capability = 90}, {.device = 1, .capability = 86}}};
bool is_initialised = false;

thread_local std::array<Context*, 64> context_stack{};
thread_local size_t context_depth = 0;
thread_local Stream* capturing = nullptr;

std::list<Stream>& streams() {
  static auto* const instance = new std::list<Stream>();
  return *instance;
}

std::list<Event>& events() {
  static auto* const instance = new std::list<Event>();
  return *instance;
}

Context& context_of(int device) {
  require(is_initialised && device >= 0 && device < kDeviceCount, "there is no such device");
  return contexts.at(device);
}

Event& event_of(EventHandle handle) {
  require(handle != nullptr, "the event is null", kInvalidHandle);
  return *reinterpret_cast<Event*>(handle);
}

// The memory is looked for again when the copy runs, since it may have been freed by then.
std::function<void*()> on_device(int device, Address address, size_t bytes) {
  require(bytes_at(device, address, bytes) != nullptr, "the bytes are not within one allocation of the device");
  return [=]() -> void* {
    std::byte* const memory = bytes_at(device, address, bytes);
    if (memory == nullptr) die("a copy's memory was freed before it ran");
    return memory;
  };
}

std::function<void*()> on_host(const void* start, size_t bytes) {
  require(is_pinned(start, bytes), "the host's memory is not pinned, so the copy would not be asynchronous");
  return [start] { return const_cast<void*>(start); };
}

void add_copy(StreamHandle stream, std::function<void*()> target, std::function<void*()> source, size_t bytes) {
  stream_of(stream).add(
      [=, target = std::move(target), source = std::move(source)] { std::memcpy(target(), source(), bytes); });
}

}  // namespace

Status answer(const char* function, const std::function<void()>& body) {
  static auto* const mutex = new std::recursive_mutex();
  const std::scoped_lock lock(*mutex);
  try {
    body();
    return 0;
  } catch (const Refusal& refusal) {
    if (*refusal.reason != '\0') std::cerr << "mock: " << function << ": " << refusal.reason << '\n';
    return refusal.status;
  }
}

void die(const std::string& reason) {
  std::cerr << "mock: " << reason << '\n';
  std::abort();
}

int current_device() {
  require(context_depth > 0, "the thread has no context", kInvalidContext);
  return context_stack.at(context_depth - 1)->device;
}

void require_no_capture() {
  if (capturing != nullptr) capturing->is_capture_invalidated = true;
  require(capturing == nullptr, "this thread is capturing a graph", kUnsupportedInCapture);
}

void Stream::add(Work work) {
  if (captured) {
    require(!is_capture_invalidated, "the capture has been invalidated", kCaptureInvalidated);
    captured->push_back(std::move(work));
  } else {
    queue.push_back(std::move(work));
    ++added;
  }
}

void Stream::finish(size_t count) {
  while (finished < count) {
    const Work work = std::move(queue.front());
    queue.pop_front();
    const Clock::time_point start = Clock::now();
    work();
    busy += Clock::now() - start;
    ++finished;
  }
}

Stream& stream_of(StreamHandle handle) {
  auto* const stream = reinterpret_cast<Stream*>(handle);
  require(stream != nullptr && stream->device == current_device(), "the stream is not the current context's",
          kInvalidHandle);
  return *stream;
}

}  // namespace mock

// NOLINTNEXTLINE(google-build-using-namespace): the exported functions must be global.
using namespace mock;

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's.
extern "C" {

Status cuInit(unsigned flags) {
  if (const std::string status = setting("MOCK_CUDA_INIT"); !status.empty()) return std::stoi(status);
  return answer(__func__, [&] {
    require(flags == 0, "the flags must be 0");
    if (const std::string given = setting("MOCK_CUDA_CAPABILITY"); !given.empty())
      contexts[0].capability = std::stoi(given);
    is_initialised = true;
  });
}

Status cuDriverGetVersion(int* version) {
  return answer(__func__, [&] { *version = 13'000; });
}

Status cuGetErrorString(Status /*status*/, const char** text) {
  return answer(__func__, [&] { *text = "refused by the mock driver"; });
}

Status cuDeviceGetCount(int* count) {
  return answer(__func__, [&] { *count = context_of(kDeviceCount - 1).device + 1; });
}

Status cuDeviceGet(int* device, int ordinal) {
  return answer(__func__, [&] { *device = context_of(ordinal).device; });
}

Status cuDeviceGetAttribute(int* value, int attribute, int device) {
  return answer(__func__, [&] {
    require(attribute == kCapabilityMajor || attribute == kCapabilityMinor, "the attribute is not one that it has");
    const int capability = context_of(device).capability;
    *value = attribute == kCapabilityMajor ? capability / 10 : capability % 10;
  });
}

Status cuDeviceGetName(char* name, int length, int device) {
  return answer(__func__, [&] { std::snprintf(name, length, "mock sm_%d", context_of(device).capability); });
}

Status cuDevicePrimaryCtxRetain(ContextHandle* context, int device) {
  return answer(__func__, [&] { *context = reinterpret_cast<ContextHandle>(&context_of(device)); });
}

Status cuCtxPushCurrent_v2(ContextHandle context) {
  return answer(__func__, [&] {
    require(context != nullptr, "the context is null", kInvalidContext);
    context_stack.at(context_depth++) = reinterpret_cast<Context*>(context);
  });
}

Status cuCtxPopCurrent_v2(ContextHandle* context) {
  return answer(__func__, [&] {
    *context = reinterpret_cast<ContextHandle>(&context_of(current_device()));
    --context_depth;
  });
}

Status cuMemAlloc_v2(Address* address, size_t bytes) {
  return answer(__func__, [&] {
    require_no_capture();
    *address = allocate(current_device(), bytes);
  });
}

// The real one may wait for the device, but need not.
Status cuMemFree_v2(Address address) {
  return answer(__func__, [&] {
    require_no_capture();
    require(device_holding(address) == current_device(), "the memory is not the current context's");
    release(address);
  });
}

Status cuMemHostAlloc(void** start, size_t bytes, unsigned /*flags*/) {
  return answer(__func__, [&] {
    require_no_capture();
    current_device();
    *start = allocate_pinned(bytes);
  });
}

Status cuPointerGetAttribute(void* value, int attribute, Address address) {
  return answer(__func__, [&] {
    require(attribute == kPointerDevice, "the attribute is not one that it has");
    require(device_holding(address).has_value(), "");
    *static_cast<int*>(value) = *device_holding(address);
  });
}

Status cuMemcpyHtoDAsync_v2(Address target, const void* source, size_t bytes, StreamHandle stream) {
  return answer(__func__, [&] {
    // Where no kernel runs, the device's memory stays zeros, so that no stale bytes are read back as an error's code.
    const size_t copied = setting("MOCK_CUDA_NO_WORK").empty() ? bytes : 0;
    add_copy(stream, on_device(current_device(), target, bytes), on_host(source, bytes), copied);
  });
}

Status cuMemcpyDtoHAsync_v2(void* target, Address source, size_t bytes, StreamHandle stream) {
  return answer(__func__,
                [&] { add_copy(stream, on_host(target, bytes), on_device(current_device(), source, bytes), bytes); });
}

Status cuMemcpyDtoDAsync_v2(Address target, Address source, size_t bytes, StreamHandle stream) {
  return answer(__func__, [&] {
    require(target + bytes <= source || source + bytes <= target, "the two overlap");
    add_copy(stream, on_device(current_device(), target, bytes), on_device(current_device(), source, bytes), bytes);
  });
}

Status cuMemcpyPeerAsync(Address target, ContextHandle target_context, Address source, ContextHandle source_context,
                         size_t bytes, StreamHandle stream) {
  return answer(__func__, [&] {
    add_copy(stream, on_device(reinterpret_cast<Context*>(target_context)->device, target, bytes),
             on_device(reinterpret_cast<Context*>(source_context)->device, source, bytes), bytes);
  });
}

Status cuMemsetD8Async(Address target, unsigned char value, size_t bytes, StreamHandle stream) {
  return answer(__func__, [&] {
    stream_of(stream).add(
        [=, place = on_device(current_device(), target, bytes)] { std::memset(place(), value, bytes); });
  });
}

Status cuStreamCreate(StreamHandle* stream, unsigned flags) {
  return answer(__func__, [&] {
    require(flags == kBlockingStream || flags == kNonBlockingStream, "the flags are unknown");
    *stream = reinterpret_cast<StreamHandle>(&streams().emplace_back(Stream{.device = current_device()}));
  });
}

Status cuStreamWaitEvent(StreamHandle stream, EventHandle event, unsigned flags) {
  return answer(__func__, [&] {
    require(flags == 0 && event_of(event).stream != nullptr, "the event was never recorded, or there are flags");
    stream_of(stream).add([recorded = event_of(event)] { recorded.stream->finish(recorded.position); });
  });
}

Status cuEventCreate(EventHandle* event, unsigned flags) {
  return answer(__func__, [&] {
    require(flags == kTimedEvent || flags == kUntimedEvent, "the flags are unknown");
    Event& made = events().emplace_back(Event{.device = current_device(), .is_timed = flags == kTimedEvent});
    *event = reinterpret_cast<EventHandle>(&made);
  });
}

Status cuEventRecord(EventHandle handle, StreamHandle stream_handle) {
  return answer(__func__, [&] {
    Event& event = event_of(handle);
    Stream& stream = stream_of(stream_handle);
    require(event.device == stream.device, "the event and the stream are of different contexts", kInvalidHandle);
    require(!stream.captured, "the host could never wait for an event that is captured", kUnsupportedInCapture);
    event.time = std::make_shared<Clock::time_point>();
    // Work runs late, so an event's time is that of its recording plus all that the work before it took.
    stream.add([time = event.time, recorded = Clock::now(), &stream] { *time = recorded + stream.busy; });
    event.stream = &stream;
    event.position = stream.added;
  });
}

Status cuEventQuery(EventHandle event) {
  return answer(__func__, [&] {
    require_no_capture();
    if (!setting("MOCK_CUDA_PROMPT").empty()) cuEventSynchronize(event);
    require(event_of(event).has_passed(), "", kNotReady);
  });
}

Status cuEventSynchronize(EventHandle handle) {
  return answer(__func__, [&] {
    require_no_capture();
    const Event& event = event_of(handle);
    if (event.stream != nullptr) event.stream->finish(event.position);
  });
}

Status cuEventElapsedTime(float* milliseconds, EventHandle start, EventHandle end) {
  return answer(__func__, [&] {
    for (const Event* const event : {&event_of(start), &event_of(end)}) {
      require(event->is_timed && event->stream != nullptr, "an event has no time", kInvalidHandle);
      require(event->has_passed(), "an event has not passed", kNotReady);
    }
    *milliseconds = std::chrono::duration<float, std::milli>(*event_of(end).time - *event_of(start).time).count();
  });
}

Status cuStreamBeginCapture_v2(StreamHandle handle, int mode) {
  return answer(__func__, [&] {
    Stream& stream = stream_of(handle);
    require(mode == kThreadLocalCapture && !stream.captured,
            "the stream is capturing already, or the mode is not known");
    stream.captured.emplace();
    stream.is_capture_invalidated = false;
    capturing = &stream;
  });
}

Status cuStreamEndCapture(StreamHandle handle, GraphHandle* graph) {
  return answer(__func__, [&] {
    Stream& stream = stream_of(handle);
    require(capturing == &stream, "this thread did not begin the capture");
    capturing = nullptr;
    std::vector<Work> work = *std::exchange(stream.captured, std::nullopt);
    require(!stream.is_capture_invalidated, "the capture has been invalidated", kCaptureInvalidated);
    *graph = reinterpret_cast<GraphHandle>(new Graph{.device = stream.device, .work = std::move(work)});
  });
}

Status cuGraphInstantiateWithFlags(ExecutableHandle* executable, GraphHandle graph, unsigned long long flags) {
  return answer(__func__, [&] {
    require(flags == 0 && graph != nullptr, "the graph is null, or there are flags");
    *executable = reinterpret_cast<ExecutableHandle>(new Graph(*reinterpret_cast<Graph*>(graph)));
  });
}

Status cuGraphLaunch(ExecutableHandle executable, StreamHandle stream) {
  return answer(__func__, [&] {
    const Graph& graph = *reinterpret_cast<Graph*>(executable);
    require(graph.device == current_device(), "the graph is not the current context's");
    for (const Work& work : graph.work) stream_of(stream).add(work);
  });
}

Status cuGraphDestroy(GraphHandle graph) {
  return answer(__func__, [&] { delete reinterpret_cast<Graph*>(graph); });
}

Status cuGraphExecDestroy(ExecutableHandle executable) {
  return answer(__func__, [&] { delete reinterpret_cast<Graph*>(executable); });
}
}
// NOLINTEND(readability-identifier-naming)
