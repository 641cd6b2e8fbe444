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
  using Text = const std::string&;
  using Texts = std::vector<std::string>;
  using Variable = std::variant<bool*, int64_t*, double*, std::string*, std::vector<int64_t>*,
                                std::vector<double>*, Texts*>;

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

  Flag& toggle(Text name, Text help, bool& value) { return add({name, help, &value}); }
  Flag& text(Text name, Text help, std::string& value) { return add({name, help, &value}); }
  Flag& integer(Text name, Text help, int64_t& value, int64_t min, int64_t max) {
    return add({name, help, &value, kFinite, min, max});
  }
  Flag& number(Text name, Text help, double& value, const Range& range) {
    return add({name, help, &value, range});
  }
  Flag& choice(Text name, Text help, std::string& value, const Texts& choices) {
    return add({name, help, &value, kFinite, 0, 0, choices});
  }

  /// These take lists, such as `64,64`. Numbers may be ranges too, such as `0.6:1.4:0.1`.
  Flag& integers(Text name, Text help, std::vector<int64_t>& values, int64_t min, int64_t max) {
    return add({name, help, &values, kFinite, min, max});
  }
  Flag& numbers(Text name, Text help, std::vector<double>& values, const Range& range) {
    return add({name, help, &values, range});
  }
  Flag& choices(Text name, Text help, Texts& values, const Texts& choices) {
    return add({name, help, &values, kFinite, 0, 0, choices});
  }

  /// May be given several times.
  Flag& texts(Text name, Text help, Texts& values) { return add({name, help, &values}); }

  /// Sets the variables, or throws. Returns false if it printed the help instead.
  [[nodiscard]] bool parse(Arguments arguments);

  [[nodiscard]] bool given(const std::string& name) const;
  /// For flags that have no effect beside the others. One refuses any that was given, and the
  /// other says so and goes on. Names of flags that the command lacks are passed over.
  void refuse(const Texts& names, Text why) const;
  void ignore(const Texts& names, Text why) const;
  [[nodiscard]] Texts in_section(Text title) const;
  /// The names of all flags but these.
  [[nodiscard]] Texts others(const Texts& names) const;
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
