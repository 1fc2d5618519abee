// Turns C into a string, after expanding its macros, so that the host and kernels can share definitions.
#pragma once

#define QUOTED(...) #__VA_ARGS__
#define TEXT_OF(...) QUOTED(__VA_ARGS__)
