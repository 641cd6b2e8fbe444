#pragma once

// torch::save and torch::load, behind one translation unit because their headers are slow.

#include <fracopt/fracopt.h>

#include <string>
#include <vector>

namespace fracopt::test {

template <class T>
std::string saved(const T& object);

template <class T>
void load(T& object, const std::string& bytes);

}  // namespace fracopt::test
