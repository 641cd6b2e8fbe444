#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <string>

namespace fracopt::app {

/// Bytes: images of shape [count, height, width], and labels of shape [count].
struct LabelledImages {
  at::Tensor images;
  at::Tensor labels;
};

/// The IDX files of MNIST or one of its relatives, under any of their usual names.
class ImageFolder {
 public:
  enum class Part { kTrain, kTest };

  /// Looks in `root` and in the usual folders below it. `emnist_split` may be empty.
  ImageFolder(const std::filesystem::path& root, const std::string& emnist_split);

  [[nodiscard]] LabelledImages read(Part part) const;
  /// The folder's name, or EMNIST's split.
  [[nodiscard]] std::string name() const;

 private:
  std::filesystem::path folder_;
  std::string prefix_;
};

/// The values of `emnist_split`.
std::vector<std::string> emnist_splits();

}  // namespace fracopt::app
