#include <algorithm>
#include <array>
#include <iomanip>
#include <iostream>
#include <string>
#include <vector>

#include "cli/errors.h"
#include "commands.h"

namespace fracopt::app {
namespace {

struct Subcommand {
  const char* name;
  const char* about;
  int (*run)(Arguments);
};

constexpr std::array kSubcommands = {
    Subcommand{"mnist", "Train networks on MNIST, over a grid of orders and rates", run_mnist},
    Subcommand{"ar", "Identify an autoregressive model, from generated series or a CSV file",
               run_ar},
    Subcommand{"linear", "Train an SVM, logistic regression or least squares on a LIBSVM file",
               run_linear},
    Subcommand{"bench", "Time an optimizer's step beside its rivals", run_bench},
};

void print_usage(std::ostream& out) {
  out << "Experiments with fractional-order optimizers.\n\nUsage: fracopt COMMAND [FLAG...]\n\n";
  for (const auto& subcommand : kSubcommands) {
    out << "  " << std::left << std::setw(8) << subcommand.name << subcommand.about << '\n';
  }
  out << "\n`fracopt COMMAND --help` has a command's flags and examples.\n";
}

int dispatch(Arguments arguments) {
  const std::string word = arguments.size() > 1 ? arguments[1] : "";
  if (const auto* found = std::ranges::find(kSubcommands, word, &Subcommand::name);
      found != kSubcommands.end()) {
    const std::string name = "fracopt " + word;
    std::vector<const char*> rest(arguments.begin() + 1, arguments.end());
    rest[0] = name.c_str();
    return found->run(rest);
  }
  return report_errors([&] {
    TORCH_CHECK(!word.empty(), "no command was given; see fracopt --help");
    if (word == "--version") {
      std::cout << "fracopt " FRACOPT_VERSION "\n";
    } else {
      TORCH_CHECK(word == "--help" || word == "-h", "unknown command '", word,
                  "'; see fracopt --help");
      print_usage(std::cout);
    }
  });
}

}  // namespace
}  // namespace fracopt::app

int main(int argc, char** argv) { return fracopt::app::dispatch({argv, argv + argc}); }
