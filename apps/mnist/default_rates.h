#pragma once

#include <string>

#include "mnist/training.h"

namespace fracopt::app {

/// A rate at which the optimizer learns MNIST well with this recipe, at orders near 1.
double default_mnist_rate(const std::string& optimizer, const Recipe& recipe);

}  // namespace fracopt::app
