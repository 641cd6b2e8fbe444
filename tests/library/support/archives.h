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

/// The bytes of a stored file. The release that defined its format wrote it, in another process,
/// and it must never be written again. With FRACOPT_NEW_FIXTURES set, a missing one of the present
/// format is made from `fresh`.
std::string fixture(const std::string& name, const std::string& fresh, int64_t format = 1);

}  // namespace fracopt::test
