// Copies an array with any strides that lies in a device's memory, by a program that is written for it.
#pragma once

#include "api/troupe.h"

// Gives the program, and the flat array that it is to be run on. That starts at an aligned address, and so
// may start before the array's first element, but only the array's own elements are read.
troupe_error *strided_copy_compile(troupe_device *device, const troupe_array *array, troupe_array *out_flat,
                                   int64_t *out_flat_size, troupe_program **out_program);
