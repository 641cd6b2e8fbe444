#include "data/image_folder.h"

#include <algorithm>

#include "cli/numbers.h"
#include "data/idx.h"

namespace fracopt::app {
namespace {

namespace fs = std::filesystem;
using Part = ImageFolder::Part;
using Words = std::vector<std::string>;

/// The first group that holds a data set decides, so MNIST itself comes before its relatives.
const std::vector<Words> kFolderGroups = {
    {"", "raw", "gzip"},
    {"mnist", "MNIST", "MNIST/raw"},
    {"FashionMNIST/raw", "KMNIST/raw", "EMNIST/raw"},
};

Words file_names(const std::string& prefix, Part part, bool images) {
  const std::string test = prefix.empty() ? "t10k" : "test";
  const auto stem =
      prefix + (part == Part::kTrain ? "train" : test) + (images ? "-images" : "-labels");
  Words names;
  for (const char* joint : {"-", "."}) {
    for (const char* ending : {"", ".gz"}) {
      names.push_back(c10::str(stem, joint, images ? "idx3" : "idx1", "-ubyte", ending));
    }
  }
  return names;
}

/// Empty if none of the names is a file.
fs::path find_file(const fs::path& folder, const Words& names) {
  for (const auto& name : names) {
    std::error_code unreadable;
    if (fs::is_regular_file(folder / name, unreadable)) return folder / name;
  }
  return {};
}

fs::path require_file(const fs::path& folder, const Words& names) {
  auto path = find_file(folder, names);
  TORCH_CHECK(!path.empty(), folder.string(), " has none of ", join(names, ", "));
  return path;
}

bool holds_images(const fs::path& folder, const std::string& prefix) {
  return std::ranges::any_of(std::array{Part::kTrain, Part::kTest}, [&](Part part) {
    return !find_file(folder, file_names(prefix, part, /*images=*/true)).empty();
  });
}

Words prefixes_for(const std::string& emnist_split) {
  if (!emnist_split.empty()) return {"emnist-" + emnist_split + "-"};
  Words prefixes = {""};
  for (const auto& split : emnist_splits()) prefixes.push_back("emnist-" + split + "-");
  return prefixes;
}

}  // namespace

Words emnist_splits() { return {"balanced", "byclass", "bymerge", "digits", "letters", "mnist"}; }

ImageFolder::ImageFolder(const fs::path& root, const std::string& emnist_split) {
  const auto prefixes = prefixes_for(emnist_split);
  Words searched;
  for (const auto& group : kFolderGroups) {
    Words found;
    for (const auto& subfolder : group) {
      const auto folder = subfolder.empty() ? root : root / subfolder;
      if (!subfolder.empty()) searched.push_back(subfolder);
      for (const auto& prefix : prefixes) {
        if (!holds_images(folder, prefix)) continue;
        // A file system that ignores case shows one folder under two names.
        if (!found.empty() && prefix == prefix_ && fs::equivalent(folder, folder_)) continue;
        folder_ = folder;
        prefix_ = prefix;
        found.push_back((folder / (prefix + "*")).string());
      }
    }
    TORCH_CHECK(found.size() <= 1, "there are several data sets: ", join(found, ", "),
                "; choose one with --data or --emnist-split");
    if (!found.empty()) return;
  }
  TORCH_CHECK(false, "found no images in ", root.string(), " or its folders ", join(searched, ", "),
              "; looked for ", join(file_names(prefixes[0], Part::kTrain, /*images=*/true), ", "),
              emnist_split.empty() ? ", and for those names after emnist-SPLIT-" : "");
}

LabelledImages ImageFolder::read(Part part) const {
  const auto images_path = require_file(folder_, file_names(prefix_, part, /*images=*/true));
  const auto labels_path = require_file(folder_, file_names(prefix_, part, /*images=*/false));
  auto labels = read_idx(labels_path, 1);
  auto images = read_idx(images_path, 3);
  TORCH_CHECK(images.size(0) == labels.size(0), images_path.string(), " has ", images.size(0),
              " images, but ", labels_path.string(), " has ", labels.size(0), " labels");
  return {std::move(images), std::move(labels)};
}

std::string ImageFolder::name() const {
  if (!prefix_.empty()) return prefix_.substr(0, prefix_.size() - 1);
  const auto folder = fs::canonical(folder_);
  return (folder.filename() == "raw" ? folder.parent_path() : folder).filename().string();
}

}  // namespace fracopt::app
