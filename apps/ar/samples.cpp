#include "ar/samples.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/empty.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

namespace fracopt::app {
namespace {

class GeneratedSamples : public Samples {
 public:
  GeneratedSamples(const ArProcess& process, const std::vector<int64_t>& seeds)
      : process_(process),
        seeds_(seeds.size()),
        history_((kBlock + process.coefficients.size()) * seeds_),
        noise_(at::empty({std::ssize(seeds), kBlock}, at::kFloat)) {
    for (const int64_t seed : seeds) generators_.push_back(at::detail::createCPUGenerator(seed));
    for (int64_t k = 0; k < process.burn_in; ++k) advance();
  }

  const double* next() override { return advance(); }

 private:
  /// Noise is drawn in blocks of one size, so that a longer series starts as a shorter one does.
  static constexpr int64_t kBlock = 512;

  /// The history runs backwards in time, which puts a target's lags right behind it.
  const double* advance() {
    if (newest_ == 0) start_block();
    double* values = &history_[--newest_ * seeds_];
    const float* noise = noise_.const_data_ptr<float>() + newest_;
    const double deviation = std::sqrt(process_.noise_variance);
    for (size_t s = 0; s < seeds_; ++s) values[s] = deviation * noise[s * kBlock];
    const double* lag = values;
    for (const double coefficient : process_.coefficients) {
      lag += seeds_;
      for (size_t s = 0; s < seeds_; ++s) values[s] += coefficient * lag[s];
    }
    return values;
  }

  void start_block() {
    std::shift_right(history_.begin(), history_.end(), kBlock * std::ssize(generators_));
    for (int64_t s = 0; s < std::ssize(generators_); ++s) noise_[s].normal_(0, 1, generators_[s]);
    newest_ = kBlock;
  }

  ArProcess process_;
  size_t seeds_;
  std::vector<double> history_;
  at::Tensor noise_;
  std::vector<at::Generator> generators_;
  size_t newest_ = 0;
};

class ShuffledSamples : public Samples {
 public:
  ShuffledSamples(const at::Tensor& rows, const std::vector<int64_t>& seeds)
      : rows_(rows.contiguous()), sample_(rows.size(1) * seeds.size()) {
    std::vector<uint32_t> sequence(rows.size(0));
    std::iota(sequence.begin(), sequence.end(), 0);
    for (const int64_t seed : seeds) decks_.push_back({sequence, std::mt19937_64(seed)});
  }

  const double* next() override {
    const size_t count = rows_.size(0);
    const size_t width = rows_.size(1);
    const auto* rows = rows_.const_data_ptr<double>();
    for (size_t s = 0; s < decks_.size(); ++s) {
      // One step of Fisher and Yates' shuffle; std::shuffle differs between standard libraries.
      auto& [sequence, random] = decks_[s];
      std::swap(sequence[dealt_], sequence[dealt_ + random() % (count - dealt_)]);
      const double* row = rows + sequence[dealt_] * width;
      for (size_t j = 0; j < width; ++j) sample_[j * decks_.size() + s] = row[j];
    }
    dealt_ = (dealt_ + 1) % count;
    return sample_.data();
  }

 private:
  struct Deck {
    std::vector<uint32_t> sequence;
    std::mt19937_64 random;
  };

  at::Tensor rows_;
  std::vector<double> sample_;
  std::vector<Deck> decks_;
  size_t dealt_ = 0;
};

}  // namespace

bool ArProcess::explodes_within(int64_t steps) const {
  constexpr double kExploded = 1e12;
  constexpr int64_t kLongestLook = 1'000'000;
  std::vector<double> recent(coefficients.size());
  recent.front() = 1;
  for (int64_t k = 0; k < std::min(burn_in + steps, kLongestLook); ++k) {
    const double value = std::inner_product(recent.begin(), recent.end(), coefficients.begin(), 0.);
    if (std::abs(value) > kExploded) return true;
    std::shift_right(recent.begin(), recent.end(), 1);
    recent.front() = value;
    if (std::ranges::all_of(recent, [](double y) { return std::abs(y) < 1 / kExploded; })) break;
  }
  return false;
}

std::unique_ptr<Samples> generated_samples(const ArProcess& process,
                                           const std::vector<int64_t>& seeds) {
  return std::make_unique<GeneratedSamples>(process, seeds);
}

std::unique_ptr<Samples> shuffled_samples(const at::Tensor& rows,
                                          const std::vector<int64_t>& seeds) {
  return std::make_unique<ShuffledSamples>(rows, seeds);
}

}  // namespace fracopt::app
