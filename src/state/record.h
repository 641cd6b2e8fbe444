#pragma once

// The checkpoint container; docs/checkpoints.md describes the format.

#include <ATen/core/Tensor.h>
#include <torch/optim/optimizer.h>

#include <cstdint>
#include <map>
#include <string>

#include "state/format.h"

namespace fracopt::detail {

/// Named values. Reading one that is missing is refused.
struct Record {
  std::map<std::string, std::string> texts;
  std::map<std::string, double> numbers;
  std::map<std::string, at::Tensor> tensors;
  int64_t format = kFormatVersion;

  [[nodiscard]] const std::string& text(const std::string& key) const;
  [[nodiscard]] double number(const std::string& key) const;
  [[nodiscard]] int64_t count(const std::string& key) const;
  [[nodiscard]] const at::Tensor& tensor(const std::string& key) const;

  /// Refuses a record whose text at `key` is not `name`, or that has another number of groups.
  void check_matches(const std::string& key, const std::string& name, size_t groups) const;
};

/// `role`, such as "optimizer", keeps apart the objects that share one archive.
void write_record(torch::serialize::OutputArchive& archive, const std::string& role,
                  const Record& record);
Record read_record(torch::serialize::InputArchive& archive, const std::string& role);

}  // namespace fracopt::detail
