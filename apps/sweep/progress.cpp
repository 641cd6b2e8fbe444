#include "sweep/progress.h"

#include <c10/util/StringUtil.h>
#include <unistd.h>

#include <cmath>
#include <indicators/progress_bar.hpp>
#include <iostream>
#include <utility>

namespace fracopt::app {
namespace {

constexpr size_t kTicks = 10'000;
constexpr std::chrono::milliseconds kRedrawInterval{100};
constexpr std::chrono::milliseconds kLogInterval{5000};

}  // namespace

Progress::Progress(std::string label, int64_t runs, bool may_draw)
    : label_(std::move(label)), total_(runs) {
  if (!may_draw || ::isatty(STDERR_FILENO) == 0) return;
  namespace option = indicators::option;
  bar_ = std::make_unique<indicators::ProgressBar>(
      option::PrefixText{label_ + " "}, option::BarWidth{30}, option::MaxProgress{kTicks},
      option::ShowPercentage{true}, option::ShowElapsedTime{true}, option::ShowRemainingTime{true},
      option::Stream{std::cerr});
  bar_->set_progress(0);
}

Progress::~Progress() {
  // Clears the bar's line for whatever is printed next.
  if (bar_) std::cerr << "\r\033[K";
}

void Progress::advance(double runs) {
  const std::scoped_lock lock(mutex_);
  done_ += runs;
  const auto now = Clock::now();
  if (done_ <= 0 || now - last_shown_ < (bar_ ? kRedrawInterval : kLogInterval)) return;
  last_shown_ = now;
  const double share = std::min(done_ / static_cast<double>(total_), 1.0);
  if (bar_) {
    bar_->set_progress(static_cast<size_t>(share * (kTicks - 1)));
  } else {
    const double remaining = std::chrono::duration<double>(now - start_).count() * (1 / share - 1);
    std::cerr << c10::str(label_, ": ", static_cast<int>(100 * share), " %, about ",
                          std::lround(remaining), " s left\n");
  }
}

}  // namespace fracopt::app
