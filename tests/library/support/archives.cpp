#include "archives.h"

#include <torch/serialize.h>

#include <sstream>

namespace fracopt::test {

template <class T>
std::string saved(const T& object) {
  std::ostringstream stream;
  torch::save(object, stream);
  return stream.str();
}

template <class T>
void load(T& object, const std::string& bytes) {
  std::istringstream stream(bytes);
  torch::load(object, stream);
}

template std::string saved(const Optimizer&);
template void load(Optimizer&, const std::string&);
template std::string saved(const ScheduledLR&);
template void load(ScheduledLR&, const std::string&);
template std::string saved(const std::vector<at::Tensor>&);
template void load(std::vector<at::Tensor>&, const std::string&);

}  // namespace fracopt::test
