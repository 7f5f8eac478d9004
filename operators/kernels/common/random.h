// <random>, with the distributions that Paddle's CPU kernels draw from, so that a seed gives the
// same numbers. libstdc++ 16 changed how all of them turn bits into a real number.
#pragma once

#define _GLIBCXX_USE_OLD_GENERATE_CANONICAL
#include <random>
