// Arithmetic on sizes and counts.
#pragma once

#include <stdint.h>

static inline int64_t smaller(int64_t left, int64_t right) {
  return left < right ? left : right;
}

static inline int64_t larger(int64_t left, int64_t right) {
  return left > right ? left : right;
}

// For a positive divisor, and a dividend that is not negative.
static inline int64_t divide_up(int64_t dividend, int64_t divisor) {
  return (dividend + divisor - 1) / divisor;
}

static inline int64_t round_up(int64_t value, int64_t multiple) {
  return divide_up(value, multiple) * multiple;
}

static inline int64_t common_divisor(int64_t left, int64_t right) {
  while (right) {
    int64_t rest = left % right;
    left = right;
    right = rest;
  }
  return left < 0 ? -left : left;
}

// Of a positive value. It takes up to `limit` steps.
static inline int64_t largest_divisor_up_to(int64_t value, int64_t limit) {
  int64_t divisor = larger(1, smaller(value, limit));
  while (value % divisor) {
    divisor--;
  }
  return divisor;
}

static inline int64_t power_of_two_at_least(int64_t value) {
  int64_t power = 1;
  while (power < value) {
    power *= 2;
  }
  return power;
}

// Of a positive value.
static inline int bits_needed(int64_t value) {
  return 64 - __builtin_clzll((uint64_t)value);
}
