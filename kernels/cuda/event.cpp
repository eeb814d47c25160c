#include "kernels/cuda/event.hpp"

#include <array>

#include "kernels/cuda/context.hpp"

namespace weft::kernels::cuda {
namespace {

constinit std::atomic<int64_t> syncs{0};

// Handles are used again rather than destroyed, so an Event's destructor never calls the driver.
class SpareEvents {
 public:
  explicit SpareEvents(int /*device*/) {}

  EventHandle take(Timing timing) {
    const std::scoped_lock lock(mutex_);
    std::vector<EventHandle>& spare = spare_[static_cast<size_t>(timing)];
    EventHandle handle = nullptr;
    if (spare.empty()) {
      spare.reserve(++made_);  // So that giving it back cannot fail.
      check(driver().create_event(&handle, timing == Timing::on ? kTimedEvent : kUntimedEvent), "make an event");
    } else {
      handle = spare.back();
      spare.pop_back();
    }
    return handle;
  }

  void give_back(Timing timing, EventHandle handle) {
    const std::scoped_lock lock(mutex_);
    spare_[static_cast<size_t>(timing)].push_back(handle);
  }

 private:
  std::mutex mutex_;
  std::array<std::vector<EventHandle>, 2> spare_;  // By timing.
  size_t made_ = 0;
};

}  // namespace

Event::Event(int device, StreamHandle stream, Timing timing)
    : device_(device), timing_(timing), handle_(per_device<SpareEvents>(device).take(timing)) {
  check(driver().record_event(handle_, stream), "record an event");
}

Event::~Event() { per_device<SpareEvents>(device_).give_back(timing_, handle_); }

bool Event::has_passed() const {
  if (has_passed_) return true;
  const Current current(device_);
  const Status status = driver().query_event(handle_);
  if (status == kNotReady) return false;
  check(status, "run the work that was queued");
  has_passed_ = true;
  return true;
}

void Event::wait() const {
  ++syncs;
  wait_uncounted();
}

void Event::wait_uncounted() const {
  const Current current(device_);
  check(driver().wait_for_event(handle_), "run the work that was queued");
  has_passed_ = true;
}

double Event::seconds_since(const Event& start) const {
  if (!has_passed_) wait_uncounted();
  const Current current(device_);
  float milliseconds = 0;
  check(driver().time_between(&milliseconds, start.handle_, handle_), "read the time between two events");
  return milliseconds / 1e3;
}

int64_t sync_count() { return syncs; }

void reset_sync_count() { syncs = 0; }

}  // namespace weft::kernels::cuda
