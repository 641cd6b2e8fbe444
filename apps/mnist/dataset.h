#pragma once

#include <ATen/core/Tensor.h>

#include <string>

#include "data/image_folder.h"

namespace fracopt::app {

/// Standardized images of shape [count, pixels] and int64 labels, on the device that trains.
struct Examples {
  at::Tensor images;
  at::Tensor labels;

  [[nodiscard]] int64_t size() const { return labels.size(0); }
};

/// An input is `(pixel - mean) * scale`.
struct Standardization {
  /// The mean image, as [height, width] on the CPU.
  at::Tensor mean;
  double scale = 1;

  /// Standardizes the given rows of `source`.
  [[nodiscard]] Examples apply(const LabelledImages& source, const at::Tensor& rows,
                               c10::Device device) const;
  [[nodiscard]] Examples apply(const LabelledImages& source, c10::Device device) const;
};

struct Dataset {
  double validation_share = 0;
  std::string name;
  std::string fingerprint;
  int64_t classes = 0;
  Standardization standardization;
  Examples train;
  Examples validation;
  Examples test;

  /// Holds out the same random `share` of the training images for every seed.
  /// Without a share, it holds out enough to tune rates on.
  static Dataset load(const ImageFolder& folder, std::optional<double> share, c10::Device device);
};

}  // namespace fracopt::app
