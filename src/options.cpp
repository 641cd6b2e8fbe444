#include <fracopt/options.h>

#include "method.h"

namespace fracopt {
namespace {

class RangeCheck : public OptionVisitor {
 public:
  void number(std::string_view name, double& value, const Range& range) override {
    range.check(name, value);
  }
  void flag(std::string_view /*name*/, bool& /*value*/) override {}
};

class Search : public OptionVisitor {
 public:
  explicit Search(std::string_view wanted) : wanted_(wanted) {}

  void number(std::string_view name, double& value, const Range& /*range*/) override {
    if (name == wanted_) found = &value;
  }
  void flag(std::string_view /*name*/, bool& /*value*/) override {}

  double* found = nullptr;

 private:
  std::string_view wanted_;
};

}  // namespace

double* Options::find(std::string_view name) {
  Search search(name);
  visit(search);
  return search.found;
}

void Options::check() const {
  RangeCheck range_check;
  const_cast<Options*>(this)->visit(range_check);  // which only reads
  check_together();
}

const Options& detail::Method::own_options(const torch::optim::OptimizerParamGroup& group,
                                           size_t index) const {
  const Options* options = group.has_options() ? as_own(group.options()) : nullptr;
  TORCH_CHECK(options != nullptr, "the options of group ", index, " are not ", name, "Options");
  TORCH_CHECK(!is_clone_of_defaults(*options), "group ", index,
              " holds a clone of the defaults, as torch::optim::Optimizer::add_param_group leaves "
              "it after dropping the group's own options. Call fracopt::",
              name, "::add_param_group instead, or set_options on the group with new ", name,
              "Options");
  return *options;
}

const Options& detail::Method::checked_options(const torch::optim::OptimizerParamGroup& group,
                                               size_t index) const {
  const Options& options = own_options(group, index);
  options.check();
  return options;
}

}  // namespace fracopt
