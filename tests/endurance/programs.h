// The scenarios' programs. Each takes one s32 array and gives one of the same shape.
#pragma once

enum { SMALL = 4, LARGE = 100000 }; // Elements. A large array takes the transfer actors' way.

extern const char TWICE_SMALL[], TWICE_LARGE[]; // Their parameter may be donated.
extern const char TWICE_ANY_SIZE[];

// These also give twice their small argument, but by a longer way.
extern const char TWICE_BY_LOOP_AND_LIBRARY[];
extern const char TWICE_BY_CUSTOM_CALL[];                    // Its target "leave" leaves its array as it is.
extern const char TWICE_BY_ALL_REDUCE[], TWICE_BY_OVERLAP[]; // For two replicas with equal arguments.

const char *twice_by_huge_table(void);

// Three times over, these feed out twice what is fed in. They return their argument.
extern const char STREAM_SMALL[], STREAM_LARGE[];
