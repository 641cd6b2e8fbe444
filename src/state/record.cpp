#include "state/record.h"

#include <torch/serialize/archive.h>

#include <cmath>
#include <utility>

namespace fracopt::detail {
namespace {

template <class T>
const T& lookup(const std::map<std::string, T>& values, const std::string& key) {
  const auto found = values.find(key);
  TORCH_CHECK(found != values.end(), "the checkpoint is damaged: it has no ", key);
  return found->second;
}

template <class T>
void write_map(torch::serialize::OutputArchive& archive, const std::string& name,
               const std::map<std::string, T>& values) {
  c10::Dict<std::string, T> dict;
  for (const auto& [key, value] : values) dict.insert(key, value);
  archive.write(name, c10::IValue(dict));
}

template <class T>
void read_map(torch::serialize::InputArchive& archive, const std::string& name,
              std::map<std::string, T>& values) {
  c10::IValue dict;
  TORCH_CHECK(archive.try_read(name, dict) && dict.isGenericDict(),
              "the checkpoint is damaged: it has no ", name);
  for (const auto& entry : dict.toGenericDict()) {
    values.emplace(entry.key().toStringRef(), entry.value().to<T>());
  }
}

}  // namespace

const std::string& Record::text(const std::string& key) const { return lookup(texts, key); }
double Record::number(const std::string& key) const { return lookup(numbers, key); }
const at::Tensor& Record::tensor(const std::string& key) const { return lookup(tensors, key); }

int64_t Record::count(const std::string& key) const {
  const double value = number(key);
  TORCH_CHECK(value >= 0 && value <= 0x1p53 && value == std::floor(value),
              "the checkpoint is damaged: ", key, " is ", value);
  return static_cast<int64_t>(value);
}

void Record::check_matches(const std::string& key, const std::string& name, size_t groups) const {
  TORCH_CHECK(text(key) == name, "the checkpoint is of ", text(key), ", not ", name);
  TORCH_CHECK(std::cmp_equal(count("groups"), groups), "the checkpoint has ", count("groups"),
              " parameter groups, but the optimizer has ", groups);
}

void write_record(torch::serialize::OutputArchive& archive, const std::string& role,
                  const Record& record) {
  const std::string prefix = "fracopt_" + role;
  archive.write(prefix + "_version", c10::IValue(record.format));
  write_map(archive, prefix + "_texts", record.texts);
  write_map(archive, prefix + "_numbers", record.numbers);
  write_map(archive, prefix + "_tensors", record.tensors);
}

Record read_record(torch::serialize::InputArchive& archive, const std::string& role) {
  const std::string prefix = "fracopt_" + role;
  c10::IValue version;
  TORCH_CHECK(archive.try_read(prefix + "_version", version) && version.isInt(),
              "the checkpoint holds no fracopt ", role,
              "; it may be a model's or another library's");
  Record record;
  record.format = version.toInt();
  check_format(record.format);
  read_map(archive, prefix + "_texts", record.texts);
  read_map(archive, prefix + "_numbers", record.numbers);
  read_map(archive, prefix + "_tensors", record.tensors);
  return record;
}

}  // namespace fracopt::detail
