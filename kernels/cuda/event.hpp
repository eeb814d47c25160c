// A point in a device's stream, which the host can ask about or wait for.
#pragma once

#include <atomic>
#include <cstdint>

#include "kernels/cuda/api.hpp"

namespace weft::kernels::cuda {

enum class Timing : uint8_t { off, on };

// Safe to use from many threads.
class Event {
 public:
  // The device's context must be current.
  Event(int device, StreamHandle stream, Timing timing);
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  ~Event();

  EventHandle handle() const { return handle_; }

  // Whether the device has done all that was queued before it. This never waits.
  bool has_passed() const;
  // Counts as a sync even if it has passed, so that the count does not depend on timing.
  void wait() const;
  // Waits, but is not counted, so that measuring changes no count. Both events are timed, and on one device.
  double seconds_since(const Event& start) const;

 private:
  void wait_uncounted() const;

  int device_;
  Timing timing_;
  EventHandle handle_ = nullptr;
  mutable std::atomic<bool> has_passed_{false};
};

// The times that the host has waited for a device.
int64_t sync_count();
void reset_sync_count();

}  // namespace weft::kernels::cuda
