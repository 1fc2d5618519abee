// For the source of a kernel that reads its device's clock. It defines `tr_clock()`, which gives nanoseconds.
// On the host's processors that is the clock of `clock_nanoseconds`, whose number is 1.
#pragma once

#define CLOCK_SOURCE                                                                                         \
  "#ifndef TR_HAS_CLOCK\n"                                                                                   \
  "#define TR_HAS_CLOCK\n"                                                                                   \
  "#ifdef __CUDACC_RTC__\n"                                                                                  \
  "TR_FUNCTION unsigned long long tr_clock(void) {\n"                                                        \
  "  unsigned long long now;\n"                                                                              \
  "  asm volatile(\"mov.u64 %0, %%globaltimer;\" : \"=l\"(now));\n"                                          \
  "  return now;\n"                                                                                          \
  "}\n"                                                                                                      \
  "#else\n"                                                                                                  \
  "extern int clock_gettime(int clock, long *time);\n"                                                       \
  "TR_FUNCTION unsigned long long tr_clock(void) {\n"                                                        \
  "  long time[2];\n"                                                                                        \
  "  clock_gettime(1, time);\n"                                                                              \
  "  return time[0] * 1000000000ull + time[1];\n"                                                            \
  "}\n"                                                                                                      \
  "#endif\n"                                                                                                 \
  "#endif\n"
