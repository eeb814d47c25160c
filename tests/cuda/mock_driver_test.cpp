// Shows that the mock driver catches what it claims to, and tests failures that only it can cause. A real device skips
// these.
#include <filesystem>

#include "kernels/cuda/memory.hpp"
#include "kernels/cuda/module.hpp"
#include "kernels/cuda/stream.hpp"
#include "tests/cuda/fixture.hpp"

namespace weft::cuda_test {
namespace {

namespace device = kernels::cuda;
namespace fs = std::filesystem;

using testing::ExitedWithCode;
using testing::HasSubstr;

// Makes no driver call, so that a death test's child process can be the one to initialize the driver.
class MockDriver : public testing::Test {
 protected:
  void SetUp() override {
    if (std::getenv("MOCK_CUDA_FOLDER") == nullptr) GTEST_SKIP() << "this is a real device";
    GTEST_FLAG_SET(death_test_style, "threadsafe");
  }

  // Runs one block of `body`, which may use 64 ints at `data`, and returns those.
  static std::vector<int> run_kernel(const std::string& body, int threads = 64) {
    const device::Module module(
        0, str("extern \"C\" __global__ void __launch_bounds__(64, 1)\nkernel(long long address) {\n",
               "int* data = reinterpret_cast<int*>(address);\n", body, "\n}\n"));
    std::vector<int> data(64);
    const auto memory = device::allocate(0, 256);
    device::Address address = device::address_of(memory.get());
    void* parameter = &address;
    device::Stream(0).clear(address, 256);
    device::Stream(0).launch(module.function("kernel"), 1, threads, &parameter);
    device::download(0, address, std::as_writable_bytes(std::span(data)));
    return data;
  }
};

TEST_F(MockDriver, CatchesFaultyKernels) {
  EXPECT_DEATH(run_kernel("reinterpret_cast<int*>(address + 256);"), "not in the device's memory");
  EXPECT_DEATH(run_kernel("if (threadIdx.x < 40) __syncthreads();"), "only some threads reach a barrier");
  EXPECT_DEATH(run_kernel("if (threadIdx.x > 0) __shfl_xor_sync(~0U, 1, 1);"), "only some threads reach a shuffle");
  EXPECT_DEATH(run_kernel("struct alignas(16) V { int x[4]; }; *(V*)(data + 1) = V{};"), "");
  EXPECT_THAT(error_of([] { run_kernel("", 128); }), HasSubstr("cannot launch a kernel"));
  EXPECT_THAT(error_of([] { run_kernel("nonsense;"); }), HasSubstr("nonsense"));
}

TEST_F(MockDriver, ShowsAMissingBarrierInOneOrder) {
  const std::string race = "if (threadIdx.x == 0) data[0] = 5; if (threadIdx.x == 63) data[1] = data[0];";
  std::vector<int> seen;
  in_both_thread_orders([&] { seen.push_back(run_kernel(race)[1]); });
  EXPECT_THAT(seen, testing::ElementsAre(5, 0));
}

TEST_F(MockDriver, KeepsTheHostOutOfDeviceMemoryAndFinishesCopiesOnlyAtASync) {
  const Tensor x = ones({4}, kCUDA);
  EXPECT_DEATH(*static_cast<volatile float*>(x.data_ptr()) = 0, "");
  const auto copy = device::Stream(0).read_back(device::address_of(x.data_ptr()), 4);
  EXPECT_FALSE(copy->done.has_passed());
  copy->done.wait();
  EXPECT_EQ(*reinterpret_cast<const float*>(copy->pinned.get()), 1);
}

TEST_F(MockDriver, RefusesToAllocateInACaptureAndTheStreamSurvives) {
  const auto allocate = [] { device::allocate(0, 77 << 20); };
  EXPECT_THAT(error_of([&] { device::Stream(0).capture(allocate); }), HasSubstr("error 900"));
  EXPECT_EQ(ones({4}, kCUDA).sum().item<int>(), 4);
}

[[noreturn]] void attend_on_capability(const char* capability) {
  setenv("MOCK_CUDA_CAPABILITY", capability, 1);
  const Tensor x = ones({20, 16}, dtype(kBFloat16).device(kCUDA));
  std::cerr << cuda::device_name() << " gives " << scaled_dot_product_attention(x, x, x).sum().item<float>();
  std::exit(0);
}

TEST_F(MockDriver, AGpuMayBeNewerThanNvrtcOrOlderThanTheFusedKernels) {
  EXPECT_EXIT(attend_on_capability("140"), ExitedWithCode(0), "sm_140 gives 320");
  EXPECT_EXIT(attend_on_capability("75"), ExitedWithCode(0), "sm_75 gives 320");
}

[[noreturn]] void ask_for_cuda_when_init_gives(const char* status) {
  setenv("MOCK_CUDA_INIT", status, 1);
  std::cerr << error_of([] { ones({1}, kCUDA); });
  std::exit(cuda::is_available() || cuda::device_count() > 0 ? 1 : 0);
}

TEST_F(MockDriver, AskingForCudaSaysWhatIsMissing) {
  EXPECT_EXIT(ask_for_cuda_when_init_gives("34"), ExitedWithCode(0), "not available: .*stub");
  EXPECT_EXIT(ask_for_cuda_when_init_gives("100"), ExitedWithCode(0), "not available: .*no device");
  EXPECT_EXIT(ask_for_cuda_when_init_gives("803"), ExitedWithCode(0), "not available: .*error 803");
}

[[noreturn]] void compute_with_cache(const fs::path& folder, bool can_compile) {
  setenv("WEFT_CACHE_DIR", folder.c_str(), 1);
  setenv("WEFT_CACHE_MB", "16", 1);
  if (!can_compile) setenv("MOCK_CUDA_FOLDER", "", 1);
  std::exit(error_of([] { WEFT_CHECK(arange(5, kCUDA).sum().item<int>() == 10, "wrong"); }).empty() ? 0 : 1);
}

TEST_F(MockDriver, ALaterProcessTakesItsKernelsFromTheDiskCache) {
  // Each child runs this test from the top, and must name the same folder.
  const fs::path folder = fs::path(std::getenv("MOCK_CUDA_FOLDER")) / "disk_cache";
  const auto in_new_process = [&](bool can_compile, int status, const std::function<void()>& first) {
    EXPECT_EXIT((first(), compute_with_cache(folder, can_compile)), ExitedWithCode(status), "");
  };
  const auto damage = [&] {
    for (const auto& entry : fs::directory_iterator(folder)) fs::resize_file(entry, entry.file_size() - 1);
  };
  in_new_process(true, 0, [&] { fs::remove_all(folder); });
  in_new_process(false, 0, [] {});
  in_new_process(false, 1, damage);
  in_new_process(true, 0, [] {});
  in_new_process(false, 0, [] {});
}

}  // namespace
}  // namespace weft::cuda_test
