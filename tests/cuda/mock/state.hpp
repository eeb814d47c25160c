// A mock of NVIDIA's libraries, which runs weft's CUDA text on the host. It holds its caller to the letter of
// their documentation. A call that breaks a rule returns an error and says why; a kernel that does aborts the program.
//   MOCK_CUDA_FOLDER     where the programs that are compiled are kept
//   MOCK_CUDA_ORDER      "backward" runs blocks and threads from the last to the first
//   MOCK_CUDA_NO_WORK    if set, kernels are kept but neither built nor run
//   MOCK_CUDA_PROMPT     if set, work is done as soon as the host asks about it, as a fast device's would be
//   MOCK_CUDA_CAPABILITY that of device 0, in place of 90
//   MOCK_CUDA_INIT       what cuInit returns
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdlib>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "kernels/cuda/cudnn_api.hpp"
#include "tests/cuda/mock/machine.hpp"

namespace mock {

using weft::kernels::cuda::Address;
using weft::kernels::cuda::Status;
using Work = std::function<void()>;

constexpr Status kInvalidValue = 1;
constexpr Status kInvalidImage = 200;
constexpr Status kInvalidContext = 201;
constexpr Status kNoBinaryForDevice = 209;
constexpr Status kInvalidHandle = 400;
constexpr Status kNotFound = 500;
constexpr Status kUnsupportedInCapture = 900;
constexpr Status kCaptureInvalidated = 901;

constexpr int kDeviceCount = 2;
constexpr size_t kDeviceBytes = size_t{4} << 30;
constexpr size_t kIdleDeviceBytes = size_t{80} << 30;  // With MOCK_CUDA_NO_WORK, whose memory is never touched.

inline std::string setting(const char* variable) {
  const char* const value = std::getenv(variable);
  return value != nullptr ? value : "";
}

struct Refusal {
  Status status = kInvalidValue;
  const char* reason = "";
};

inline void require(bool holds, const char* reason, Status status = kInvalidValue) {
  if (!holds) throw Refusal{.status = status, .reason = reason};
}

// Runs one call of an API, alone, and turns a Refusal into its status.
Status answer(const char* function, const std::function<void()>& body);
[[noreturn]] void die(const std::string& reason);

// ---- Contexts ----

// That of the thread's current context.
int current_device();
// For calls that would wait or allocate, which invalidate a capture that this thread has begun.
void require_no_capture();

// ---- Memory. A device's addresses lie where the host has no memory, so it faults if it follows one. ----

Address allocate(int device, size_t bytes);
void release(Address address);
std::optional<int> device_holding(Address address);
// Null unless all the bytes are in one allocation of that device.
std::byte* bytes_at(int device, Address address, size_t bytes);

// For a library's queued work: the host's address of `count` elements. It aborts unless the device has them all.
template <class T>
T* elements_at(int device, T* start, int64_t count) {
  auto* const found = reinterpret_cast<T*>(bytes_at(device, reinterpret_cast<Address>(start), count * sizeof(T)));
  if (found == nullptr) die("a library's array is not within one allocation of the device");
  return found;
}

void* allocate_pinned(size_t bytes);
bool is_pinned(const void* start, size_t bytes);

// ---- Streams. Nothing runs until the host waits for it. ----

struct Stream {
  void add(Work work);
  // Runs the first `count` that were ever added.
  void finish(size_t count);

  int device = 0;
  std::deque<Work> queue{};
  size_t added = 0;
  size_t finished = 0;
  std::chrono::steady_clock::duration busy{};
  std::optional<std::vector<Work>> captured{};
  bool is_capture_invalidated = false;
};

// It must belong to the current context.
Stream& stream_of(weft::kernels::cuda::StreamHandle handle);

// ---- Kernels ----

extern Machine machine;

void run_grid(int device, const Entry& entry, unsigned blocks, int threads, void** parameters);

}  // namespace mock
