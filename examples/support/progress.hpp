// Follows one epoch: a progress bar while it runs, and a line of results at its end.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace examples {

/// The bar is drawn only on a terminal, so logs stay clean.
class Progress {
 public:
  Progress(std::string label, int64_t samples);
  Progress(int64_t epoch, int64_t epochs, int64_t samples);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  /// Counts one step, whose mean loss was `loss`.
  void advance(int64_t samples, double loss);
  /// Prints a line of its own, in the place of the bar.
  void note(const std::string& line);
  /// Prints the results. The speed is that of the steps alone.
  void finish(double test_accuracy);

 private:
  using Clock = std::chrono::steady_clock;

  double mean_loss() const { return loss_sum_ / static_cast<double>(samples_done_); }
  void draw_bar();
  void erase_bar();

  std::string label_;
  int64_t samples_;
  int64_t samples_done_ = 0;
  double loss_sum_ = 0;
  bool on_terminal_;
  bool bar_is_drawn_ = false;
  Clock::time_point start_ = Clock::now();
  Clock::time_point last_step_ = start_;
  Clock::time_point last_drawn_ = start_;
};

}  // namespace examples
