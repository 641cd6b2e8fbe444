#pragma once

#include <fracopt/frac_adagrad.h>
#include <fracopt/frac_momentum.h>
#include <fracopt/frac_sgd.h>
#include <fracopt/schedulers.h>
