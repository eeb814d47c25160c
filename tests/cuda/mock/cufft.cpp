// libcufft: batches of one-dimensional transforms, by their definition.
#include <complex>
#include <map>
#include <numbers>

#include "tests/cuda/mock/exports.hpp"

namespace mock {
namespace {

constexpr Status kInvalidPlan = 1;
constexpr Status kFftInvalidValue = 4;
constexpr size_t kWorkBytes = 512;

struct Plan {
  int device = 0;
  bool allocates = true;
  int type = 0;
  int64_t length = 0;
  int64_t batch = 0;
  StreamHandle stream = nullptr;
  std::byte* work_area = nullptr;
};

std::map<FftPlanHandle, Plan>& plans() {
  static auto* const all = new std::map<FftPlanHandle, Plan>();
  return *all;
}

Plan& plan_of(FftPlanHandle handle) {
  require(plans().contains(handle) && plans().at(handle).device == current_device(),
          "the plan is not the current context's", kInvalidPlan);
  return plans().at(handle);
}

// Element `at` of a signal or of a whole spectrum.
template <class T>
std::complex<double> element_of(const T* line, int kind, int64_t length, int64_t at) {
  if (kind == kRealToComplex) return line[at];
  if (kind == kComplexToComplex) return {line[2 * at], line[(2 * at) + 1]};
  const int64_t stored = std::min(at, length - at);
  const std::complex<double> number(line[2 * stored], line[(2 * stored) + 1]);
  if ((at == 0 || 2 * at == length) && number.imag() != 0) die("the spectrum of a real signal is not Hermitian");
  return stored == at ? number : std::conj(number);
}

template <class T>
void transform(const Plan& plan, void* source, void* target, int direction) {
  const int kind = plan.type & ~kDoublePlan;
  const int64_t half = 2 * ((plan.length / 2) + 1);
  int64_t given = 2 * plan.length;
  int64_t made = given;
  if (kind == kRealToComplex) given = plan.length, made = half;
  if (kind == kComplexToReal) given = half, made = plan.length;
  T* const inputs = elements_at(plan.device, static_cast<T*>(source), plan.batch * given);
  T* output = elements_at(plan.device, static_cast<T*>(target), plan.batch * made);
  elements_at(plan.device, plan.work_area, kWorkBytes);
  const double turn = direction * 2 * std::numbers::pi / static_cast<double>(plan.length);
  for (int64_t line = 0; line < plan.batch; ++line) {
    for (int64_t k = 0; k < (kind == kComplexToReal ? made : made / 2); ++k) {
      std::complex<double> sum;
      for (int64_t j = 0; j < plan.length; ++j) {
        sum += element_of(inputs + (line * given), kind, plan.length, j) *
               std::polar(1.0, turn * static_cast<double>(j * k % plan.length));
      }
      *output++ = static_cast<T>(sum.real());
      if (kind != kComplexToReal) *output++ = static_cast<T>(sum.imag());
    }
  }
  if (kind != kComplexToComplex) std::fill_n(inputs, plan.batch * given, NAN);
}

}  // namespace
}  // namespace mock

// NOLINTNEXTLINE(google-build-using-namespace): the exported functions must be global.
using namespace mock;

// NOLINTBEGIN(readability-identifier-naming, readability-non-const-parameter): the declarations are NVIDIA's.
extern "C" {

Status cufftCreate(FftPlanHandle* handle) {
  static FftPlanHandle last = 0;
  return answer(__func__, [&] { plans()[*handle = ++last] = {.device = current_device()}; });
}

Status cufftSetAutoAllocation(FftPlanHandle handle, int allocates) {
  return answer(__func__, [&] {
    require(plan_of(handle).length == 0, "the plan has been made already", kInvalidPlan);
    plan_of(handle).allocates = allocates != 0;
  });
}

Status cufftMakePlanMany64(FftPlanHandle handle, int rank, long long* sizes, long long* input_embedding,
                           long long /*input_stride*/, long long /*input_distance*/, long long* output_embedding,
                           long long /*output_stride*/, long long /*output_distance*/, int type, long long batch,
                           size_t* work_bytes) {
  return answer(__func__, [&] {
    require_no_capture();
    Plan& plan = plan_of(handle);
    require(plan.length == 0 && *sizes > 0 && batch > 0, "the plan is made twice, or is empty", kFftInvalidValue);
    require(rank == 1 && input_embedding == nullptr && output_embedding == nullptr && !plan.allocates,
            "the mock takes only dense signals, and the caller's work area", kFftInvalidValue);
    plan.type = type;
    plan.length = *sizes;
    plan.batch = batch;
    *work_bytes = kWorkBytes;
  });
}

Status cufftSetStream(FftPlanHandle handle, StreamHandle stream) {
  return answer(__func__, [&] { plan_of(handle).stream = stream; });
}

Status cufftSetWorkArea(FftPlanHandle handle, void* work_area) {
  return answer(__func__, [&] { plan_of(handle).work_area = static_cast<std::byte*>(work_area); });
}

Status cufftXtExec(FftPlanHandle handle, void* source, void* target, int direction) {
  return answer(__func__, [&] {
    const Plan plan = plan_of(handle);
    const bool is_double = (plan.type & kDoublePlan) != 0;
    require((reinterpret_cast<Address>(source) | reinterpret_cast<Address>(target)) % (is_double ? 16 : 8) == 0,
            "an array is not aligned as a complex number", kFftInvalidValue);
    stream_of(plan.stream).add([=] {
      if (!plans().contains(handle)) die("a plan was destroyed before its transform ran");
      (is_double ? transform<double> : transform<float>)(plan, source, target, direction);
    });
  });
}

Status cufftDestroy(FftPlanHandle handle) {
  return answer(__func__, [&] {
    plan_of(handle);
    plans().erase(handle);
  });
}
}
// NOLINTEND(readability-identifier-naming, readability-non-const-parameter)
