#include "sweep/folder.h"

#include <torch/version.h>

#include <climits>
#include <cstring>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>
#include <utility>

#include "cli/errors.h"
#include "cli/numbers.h"
#include "state/format.h"
#include "sweep/checksum.h"

namespace fracopt::app {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

/// The version of config.json and of everything beside it.
constexpr int kFormat = 1;
constexpr const char* kLockFile = ".lock";
enum LockSlot { kConfigSlot, kInUseSlot, kFirstBatchSlot };

std::string dump(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

Json to_json(const Score& score) {
  if (score.column.empty()) return nullptr;
  return {{"column", score.column}, {"higher_is_better", score.higher_is_better}};
}

std::vector<std::string> command_line(const Config& config) {
  const std::string name = config.arguments.front();
  auto words = name == "fracopt " + config.command.name ? split(name, ' ') : std::vector{name};
  words.insert(words.end(), config.arguments.begin() + 1, config.arguments.end());
  return words;
}

Json to_json(const Config& config) {
  const auto& description = config.description;
  Json settings = Json::object();
  for (const auto& flag : config.context.flags.all()) {
    if (!flag.affects_results) continue;
    std::visit([&](const auto* value) { settings[flag.name] = *value; }, flag.variable);
  }
  Json baselines = Json::array();
  for (const auto& kind : config.command.kinds) {
    if (!kind.fractional) baselines.push_back(kind.name);
  }
  Json options = Json::object();
  for (const std::string optimizer : settings.at(config.command.optimizer_column)) {
    if (description.optimizer == nullptr) break;
    auto values = options_in_force({optimizer, 1, 1, 1}, *description.optimizer);
    if (values.empty()) continue;
    values.try_emplace("lr_power", has_decaying_rate(optimizer, *description.optimizer) ? 0.5 : 0);
    for (const auto& axis : config.axes) values.erase(axis);
    options[optimizer] = values;
  }
  return {
      {"format", kFormat},
      {"experiment", config.command.name},
      {"command", command_line(config)},
      {"versions", {{"fracopt", FRACOPT_VERSION}, {"libtorch", TORCH_VERSION}}},
      {"device", c10::DeviceTypeName(config.context.device.type(), /*lower_case=*/true)},
      {"processes", config.processes},
      {"data", {{"name", description.data}, {"fingerprint", description.fingerprint}}},
      {"optimizer_column", config.command.optimizer_column},
      {"baselines", baselines},
      {"runs", config.context.runs},
      {"axes", config.axes},
      {"columns", description.columns},
      {"curve_columns", description.curve_columns},
      {"score", to_json(description.score)},
      {"validation", to_json(description.validation)},
      {"summary", description.medians ? "median" : "mean"},
      {"tuned", config.context.tuning},
      {"settings", settings},
      {"options", options},
      {"facts", description.facts},
  };
}

/// What must match for a sweep to carry on, under the names that messages use.
Json identity(const Json& config) {
  Json parts = {{"experiment", config.at("experiment")}};
  for (const auto& [name, value] : config.at("settings").items()) parts["--" + name] = value;
  parts["data checksum"] = config.at("data").at("fingerprint");
  for (const char* name : {"device", "columns", "curve_columns"}) parts[name] = config.at(name);
  return parts;
}

/// A new flag does not rename the folder of a sweep that does without it.
std::string default_name(const Json& config, const Flags& flags) {
  Json parts = identity(config);
  for (const auto& flag : flags.all()) {
    if (flag.is_new && flag.text() == flag.former) parts.erase("--" + flag.name);
  }
  return config.at("experiment").get<std::string>() + "-" + checksum(dump(parts));
}

Json read_config(const fs::path& file) {
  auto config = Json::parse(read_file(file), nullptr, /*allow_exceptions=*/false);
  TORCH_CHECK(config.contains("format") && config.contains("experiment"),
              "it does not describe a sweep; choose another --out");
  detail::check_format(config["format"], kFormat);
  return config;
}

/// Whether the folder's sweep stopped before it had any result, as after a mistyped flag.
bool is_abandoned(const fs::path& folder) {
  std::error_code missing;
  return fs::is_empty(folder / "batches", missing) && !fs::exists(folder / "runs.csv") &&
         FileLock(folder / kLockFile, kInUseSlot, FileLock::Mode::kTry).held();
}

void check_same_sweep(const Json& stored, const Json& wanted, const Flags& flags) {
  auto theirs = identity(stored);
  auto ours = identity(wanted);
  for (const auto& flag : flags.all()) {
    const auto name = "--" + flag.name;
    const bool is_as_before = flag.text() == (flag.is_new ? flag.former : flag.default_text);
    if (!flag.applies || (!theirs.contains(name) && is_as_before)) ours.erase(name);
    if (flag.is_new) theirs.emplace(name, flag.former);
  }
  for (const auto& [name, value] : ours.items()) {
    const auto their_value = theirs.value(name, Json());
    TORCH_CHECK(their_value == value, "these results have ", name, " ", dump(their_value), ", not ",
                dump(value), "; choose another --out");
  }
}

Json to_json(const std::vector<Run>& runs) {
  Json rows = Json::array();
  for (const auto& run : runs) {
    rows.push_back(Json::array({run.optimizer, run.order, run.delta, run.lr, run.seed}));
    if (!run.options.empty()) rows.back().push_back(run.options);
  }
  return rows;
}

// A curve is stored as one block, since JSON values would cost more than training some models.
Json pack(const std::vector<std::vector<double>>& curve) {
  std::vector<uint8_t> bytes;
  for (const auto& row : curve) {
    const auto* begin = reinterpret_cast<const uint8_t*>(row.data());
    bytes.insert(bytes.end(), begin, begin + row.size() * sizeof(double));
  }
  return Json::array({curve.size(), Json::binary(std::move(bytes))});
}

std::vector<std::vector<double>> unpack(const Json& packed) {
  const auto& bytes = packed.at(1).get_binary();
  std::vector<std::vector<double>> curve(packed.at(0).get<size_t>());
  for (size_t i = 0; i < curve.size(); ++i) {
    const size_t row_bytes = bytes.size() / curve.size();
    curve[i].resize(row_bytes / sizeof(double));
    std::memcpy(curve[i].data(), &bytes[i * row_bytes], curve[i].size() * sizeof(double));
  }
  return curve;
}

}  // namespace

void keep_former_defaults(const fs::path& folder, Flags& flags) {
  std::error_code missing;
  if (folder.empty() || fs::is_empty(folder / "batches", missing) || missing) return;
  const auto config =
      Json::parse(std::ifstream(folder / "config.json"), nullptr, /*allow_exceptions=*/false);
  if (!config.contains("settings")) return;
  for (auto& flag : flags.all()) {
    if (flag.given || flag.former.empty()) continue;
    const Json stored = config["settings"].value(flag.name, Json(flag.former));
    if (auto* const* text = std::get_if<std::string*>(&flag.variable)) {
      if (stored != flag.former) continue;
      **text = flag.former;
    } else {
      // Today's default often has the same value, so only 0.1.0's folders, without "runs", count.
      if (config.contains("runs") || stored != Json::parse(flag.former)) continue;
      *std::get<double*>(flag.variable) = stored;
    }
    flag.given = true;
    std::cerr << "Note: carrying on with --" + flag.name + " " + flag.former +
                     ", as this folder began; another --out gets today's default.\n";
  }
}

ResultsFolder::ResultsFolder(fs::path path, const Config& config)
    : path_(std::move(path)), processes_(config.processes) {
  const auto text = dump(to_json(config), 2);
  const auto wanted = Json::parse(text);
  if (path_.empty()) path_ = "results/" + default_name(wanted, config.context.flags);
  std::error_code error;
  fs::create_directories(path_, error);
  TORCH_CHECK(!error, "cannot make the folder ", path_.string(), ": ", error.message());

  const FileLock lock(path_ / kLockFile, kConfigSlot, FileLock::Mode::kWait);
  const auto file = path_ / "config.json";
  for (const char* name : {"runs.csv", "curves.csv", "search.csv", "batches"}) {
    TORCH_CHECK(!fs::exists(path_ / name) || fs::exists(file), path_.string(), " has ", name,
                " but no config.json; choose another --out");
  }
  bool vacant = true;
  if (fs::exists(file)) {
    about(file.string(), [&] {
      const auto stored = read_config(file);
      vacant = is_abandoned(path_);
      if (vacant) return;
      check_same_sweep(stored, wanted, config.context.flags);
      processes_ = stored.value("processes", int64_t{1});
      TORCH_CHECK(processes_ > 0 && processes_ <= INT_MAX, "it has ", processes_, " processes");
    });
  }
  if (vacant) write_atomically(file, [&](std::ostream& out) { out << text << '\n'; });
  fs::create_directory(path_ / "batches");
  in_use_.emplace(path_ / kLockFile, kInUseSlot, FileLock::Mode::kShare);
}

fs::path ResultsFolder::file_of(const PlannedBatch& batch) const {
  return path_ / "batches" / std::to_string(batch.number);
}

FileLock ResultsFolder::try_claim(const PlannedBatch& batch) const {
  return {path_ / kLockFile, kFirstBatchSlot + batch.number, FileLock::Mode::kTry};
}

// A batch's file is a line with a checksum, then CBOR, which unlike JSON text can hold NaN.
void ResultsFolder::store(const PlannedBatch& batch, const FinishedBatch& finished) const {
  Json json = {{"runs", to_json(batch.runs)}, {"seconds", finished.seconds}};
  for (const auto& outcome : finished.outcomes) {
    json["outcomes"].push_back({{"values", outcome.values},
                                {"curve", pack(outcome.curve)},
                                {"diverged", outcome.diverged}});
  }
  std::string bytes;
  Json::to_cbor(json, bytes);
  write_atomically(file_of(batch), [&](std::ostream& out) {
    out << checksum(bytes) << '\n' << bytes;
  });
}

std::optional<FinishedBatch> ResultsFolder::find(const PlannedBatch& batch) const {
  const auto file = file_of(batch);
  if (!fs::exists(file)) return std::nullopt;
  std::string contents;
  about(file.string(), [&] { contents = read_file(file); });
  const size_t line_end = contents.find('\n');
  const auto bytes = std::string_view(contents).substr(line_end + 1);
  if (contents.substr(0, line_end) != checksum(bytes)) return std::nullopt;

  const auto json = Json::from_cbor(bytes);
  if (json.at("runs") != to_json(batch.runs)) return std::nullopt;
  FinishedBatch finished{{}, json.at("seconds").get<double>()};
  for (const auto& outcome : json.at("outcomes")) {
    finished.outcomes.push_back({outcome.at("values").get<std::vector<double>>(),
                                 unpack(outcome.at("curve")), outcome.at("diverged").get<bool>()});
  }
  return finished;
}

FinishedBatch ResultsFolder::load(const PlannedBatch& batch) const {
  auto finished = find(batch);
  TORCH_CHECK(finished, file_of(batch).string(), " was lost; run the same command again");
  return std::move(*finished);
}

}  // namespace fracopt::app
