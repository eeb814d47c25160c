#include "examples/support/progress.hpp"

#include <unistd.h>

#include <cstdio>
#include <utility>

namespace examples {
namespace {

constexpr int kBarWidth = 30;
constexpr std::chrono::milliseconds kRedrawInterval(50);

}  // namespace

Progress::Progress(std::string label, int64_t samples)
    : label_(std::move(label)), samples_(samples), on_terminal_(isatty(STDOUT_FILENO) != 0) {}

Progress::Progress(int64_t epoch, int64_t epochs, int64_t samples)
    : Progress("epoch " + std::to_string(epoch) + "/" + std::to_string(epochs), samples) {}

// If a step throws, the message gets a line to itself.
Progress::~Progress() { erase_bar(); }

void Progress::advance(int64_t samples, double loss) {
  samples_done_ += samples;
  loss_sum_ += loss * static_cast<double>(samples);
  last_step_ = Clock::now();
  if (on_terminal_ && (!bar_is_drawn_ || last_step_ - last_drawn_ >= kRedrawInterval)) draw_bar();
}

void Progress::note(const std::string& line) {
  erase_bar();
  std::puts(line.c_str());
  std::fflush(stdout);
}

void Progress::finish(double test_accuracy) {
  erase_bar();
  const double seconds = std::chrono::duration<double>(last_step_ - start_).count();
  std::printf("%s  loss %.4f  test accuracy %.2f%%  %.0f samples/s\n", label_.c_str(), mean_loss(), 100 * test_accuracy,
              static_cast<double>(samples_done_) / seconds);
  std::fflush(stdout);
}

void Progress::draw_bar() {
  const std::string filled(kBarWidth * samples_done_ / samples_, '#');
  const auto percent = static_cast<int>(100 * samples_done_ / samples_);
  std::printf("\r%s  [%-*s] %3d%%  loss %.4f\033[K", label_.c_str(), kBarWidth, filled.c_str(), percent, mean_loss());
  std::fflush(stdout);
  bar_is_drawn_ = true;
  last_drawn_ = last_step_;
}

void Progress::erase_bar() {
  if (!bar_is_drawn_) return;
  std::printf("\r\033[K");
  std::fflush(stdout);
  bar_is_drawn_ = false;
}

}  // namespace examples
