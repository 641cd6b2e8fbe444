#pragma once

#include <fracopt/options.h>

#include <map>
#include <optional>
#include <string>

namespace fracopt::detail {

/// Calls `function(name, value)` with a reference to each option, a double or a bool.
template <class Function>
void for_each_option(Options& options, Function function) {
  struct Visitor : OptionVisitor {
    Function& call;
    explicit Visitor(Function& callback) : call(callback) {}
    void number(std::string_view name, double& value, const Range& /*range*/) override {
      call(name, value);
    }
    void flag(std::string_view name, bool& value) override { call(name, value); }
  } visitor(function);
  options.visit(visitor);
}

/// The options that a file of this format lacks, with the values that it stands for. A flag is 0
/// or 1. This is the one migration of options, for archives, state dicts and pickles.
inline std::map<std::string, double> options_newer_than(int64_t format, Options& options) {
  struct Visitor : OptionVisitor {
    void since(int64_t introduced, double value) override {
      if (introduced > format) older_value = value;
    }
    void number(std::string_view name, double& /*value*/, const Range& /*range*/) override {
      note(name);
    }
    void flag(std::string_view name, bool& /*value*/) override { note(name); }
    void note(std::string_view name) {
      if (older_value) found.emplace(name, *std::exchange(older_value, {}));
    }

    int64_t format = 0;
    std::optional<double> older_value;
    std::map<std::string, double> found;
  } visitor;
  visitor.format = format;
  options.visit(visitor);
  return visitor.found;
}

}  // namespace fracopt::detail
