#include "mnist/dataset.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/randperm.h>

#include <cmath>
#include <span>

#include "mnist/random.h"
#include "sweep/experiment.h"

namespace fracopt::app {
namespace {

std::span<const int64_t> as_span(const at::Tensor& rows) {
  return {rows.const_data_ptr<int64_t>(), static_cast<size_t>(rows.numel())};
}

/// Sums in integers, so that the result is the same on every machine and thread count.
Standardization measure(const at::Tensor& images, const at::Tensor& rows) {
  const int64_t pixels = images.stride(0);
  std::vector<int64_t> sums(pixels);
  int64_t squares = 0;
  for (const int64_t row : as_span(rows)) {
    const uint8_t* image = images.const_data_ptr<uint8_t>() + row * pixels;
    for (int64_t i = 0; i < pixels; ++i) {
      sums[i] += image[i];
      squares += static_cast<uint16_t>(image[i] * image[i]);
    }
  }

  auto mean = at::empty(images.sizes().slice(1), at::kFloat);
  const auto count = static_cast<double>(rows.numel());
  double variance = static_cast<double>(squares) / count;
  for (int64_t i = 0; i < pixels; ++i) {
    const double pixel_mean = static_cast<double>(sums[i]) / count;
    mean.mutable_data_ptr<float>()[i] = static_cast<float>(pixel_mean);
    variance -= pixel_mean * pixel_mean;
  }
  TORCH_CHECK(variance > 0, "the training images are all the same");
  return {mean, 1 / std::sqrt(variance / static_cast<double>(pixels))};
}

}  // namespace

Examples Standardization::apply(const LabelledImages& source, const at::Tensor& rows,
                                c10::Device device) const {
  TORCH_CHECK(source.images.sizes().slice(1) == mean.sizes(), "the test images have the shape ",
              source.images.sizes().slice(1), ", but the training images ", mean.sizes());
  const int64_t pixels = mean.numel();
  auto images = at::empty({rows.numel(), pixels}, at::kFloat);
  const auto* from = source.images.const_data_ptr<uint8_t>();
  const auto* centre = mean.const_data_ptr<float>();
  auto* to = images.mutable_data_ptr<float>();
  const auto factor = static_cast<float>(scale);
  for (const int64_t row : as_span(rows)) {
    const uint8_t* image = from + row * pixels;
    for (int64_t i = 0; i < pixels; ++i)
      to[i] = (static_cast<float>(image[i]) - centre[i]) * factor;
    to += pixels;
  }
  return {images.to(device), source.labels.index_select(0, rows).to(device, at::kLong)};
}

Examples Standardization::apply(const LabelledImages& source, c10::Device device) const {
  return apply(source, at::arange(source.labels.size(0), at::kLong), device);
}

Dataset Dataset::load(const ImageFolder& folder, std::optional<double> share, c10::Device device) {
  const auto known = folder.read(ImageFolder::Part::kTrain);
  const auto test = folder.read(ImageFolder::Part::kTest);
  const int64_t count = known.labels.size(0);
  // On a few hundred images, rates ten times apart score alike, and the search picks by luck.
  const double validation_share =
      share.value_or(std::clamp(1000 / static_cast<double>(count), 0.1, 0.25));
  const int64_t held_out = std::llround(validation_share * static_cast<double>(count));
  TORCH_CHECK(held_out < count, "--validation leaves none of the ", count, " training images");
  const auto shuffled = at::randperm(count, generator_for(Purpose::kSplit, 0), at::kLong);
  const auto train_rows = std::get<0>(shuffled.slice(0, held_out).sort());

  Dataset data;
  data.name = c10::str(folder.name(), " (", count - held_out, " training, ", held_out,
                       " validation, ", test.labels.size(0), " test images)");
  data.fingerprint = app::fingerprint({known.images, known.labels, test.images, test.labels});
  data.classes =
      std::max(known.labels.max().item<int64_t>(), test.labels.max().item<int64_t>()) + 1;
  data.standardization = measure(known.images, train_rows);
  data.test = data.standardization.apply(test, device);
  data.train = data.standardization.apply(known, train_rows, device);
  data.validation_share = validation_share;
  data.validation = data.standardization.apply(known, shuffled.slice(0, 0, held_out), device);
  return data;
}

}  // namespace fracopt::app
