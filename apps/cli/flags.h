#pragma once

#include <fracopt/options.h>

#include <cstdint>
#include <span>
#include <string>
#include <variant>
#include <vector>

namespace fracopt::app {

/// A command's words, starting with its own name.
using Arguments = std::span<const char* const>;

inline constexpr Range kFinite{-FLT_MAX, FLT_MAX, true, true, "finite"};

/// A command's flags. Each is bound to a variable, whose present value is the default.
class Flags {
 public:
  using Variable = std::variant<bool*, int64_t*, double*, std::string*, std::vector<int64_t>*,
                                std::vector<double>*, std::vector<std::string>*>;

  struct Flag {
    std::string name;
    std::string help;
    Variable variable;
    Range range = kFinite;
    int64_t min = 0;
    int64_t max = 0;
    std::vector<std::string> choices = {};
    bool affects_results = true;
    bool given = false;
    std::string section = {};
    /// For a text flag: its default where rates are compared, if that is another.
    std::string when_tuned = {};
    /// The default of earlier releases as `text()` gives it, with which their results carry on.
    std::string former = {};
    /// Whether results and checkpoints of format 1 lack the flag, and so stand for `former`.
    bool is_new = false;
    /// Whether checkpoints leave the flag out while it is not given a value of its own.
    bool is_extra = false;
    /// For a number: the option of `--set` that a list of values stands for.
    std::string axis = {};
    std::string default_text = text();
    mutable bool applies = true;

    /// Lets the flag differ when a sweep carries on, as a path or a thread count may.
    void incidental() { affects_results = false; }
    [[nodiscard]] std::string text() const;
  };

  Flags(std::string command, std::string about, std::string examples);

  /// Starts a heading of `--help`.
  void section(std::string title);

  Flag& toggle(std::string name, std::string help, bool& value);
  Flag& text(std::string name, std::string help, std::string& value);
  Flag& integer(std::string name, std::string help, int64_t& value, int64_t min, int64_t max);
  Flag& number(std::string name, std::string help, double& value, const Range& range);
  Flag& choice(std::string name, std::string help, std::string& value,
               std::vector<std::string> choices);

  /// These take lists, such as `64,64`. Numbers may be ranges too, such as `0.6:1.4:0.1`.
  Flag& integers(std::string name, std::string help, std::vector<int64_t>& values, int64_t min,
                 int64_t max);
  Flag& numbers(std::string name, std::string help, std::vector<double>& values,
                const Range& range);
  Flag& choices(std::string name, std::string help, std::vector<std::string>& values,
                std::vector<std::string> choices);

  /// May be given several times.
  Flag& texts(std::string name, std::string help, std::vector<std::string>& values);

  /// Sets the variables, or throws. Returns false if it printed the help instead.
  [[nodiscard]] bool parse(Arguments arguments);

  [[nodiscard]] bool given(const std::string& name) const;
  /// For flags that have no effect beside the others. One refuses any that was given, and the
  /// other says so and goes on. Names of flags that the command lacks are passed over.
  void refuse(const std::vector<std::string>& names, const std::string& why) const;
  void ignore(const std::vector<std::string>& names, const std::string& why) const;
  [[nodiscard]] std::vector<std::string> in_section(const std::string& title) const;
  /// The names of all flags but these.
  [[nodiscard]] std::vector<std::string> others(const std::vector<std::string>& names) const;
  /// For a flag whose variable belongs to someone else, such as the grid's.
  template <class T>
  [[nodiscard]] const T& value(const std::string& name) const {
    return *std::get<T*>(find(name).variable);
  }
  [[nodiscard]] const std::vector<Flag>& all() const { return flags_; }
  [[nodiscard]] std::vector<Flag>& all() { return flags_; }

 private:
  Flag& add(Flag flag);
  [[nodiscard]] const Flag& find(const std::string& name) const;

  std::string command_;
  std::string about_;
  std::string examples_;
  std::string section_;
  std::vector<Flag> flags_;
};

}  // namespace fracopt::app
