// A store of memory for bookkeeping that the system has refused, so that work in flight can end in good
// order. Its pages are untouched until then. Only base/memory.c uses it, from any thread.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// Uninitialised and aligned to 16 bytes. NULL when the reserve is spent.
void *reserve_take(size_t size);

bool reserve_holds(const void *memory);

// These take memory that it holds.
size_t reserve_size_of(const void *memory);
void reserve_give_back(void *memory);

// How many blocks have been taken and not given back.
int reserve_loan_count(void);
