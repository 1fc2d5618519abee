// Loads a library's functions at first need, from one list of their names:
//
//   #define EXAMPLE_SYMBOLS(X) X(first) X(second)
//   typedef struct { EXAMPLE_SYMBOLS(SYMBOL_POINTER) } Example;
//   static Example example;
//   static SharedLibrary library = SHARED_LIBRARY("libexample.so.1", EXAMPLE_SYMBOLS, example);
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "base/status.h"

typedef struct {
  const char *file_name;
  const char *const *symbols; // Ends with NULL.
  void *table;
  pthread_mutex_t lock;
  atomic_bool is_loaded;
  // Optional. The same library as a Python wheel has it: under another name, and with a prefix to its
  // symbols.
  const char *wheel_file_name;
  const char *wheel_prefix;
} SharedLibrary;

#define SYMBOL_POINTER(name) __typeof__(name) *name;

// Macros in `name` are expanded first, since headers use them to choose a function's version.
#define SYMBOL_QUOTED(name) #name
#define SYMBOL_TEXT(name) SYMBOL_QUOTED(name)
#define SYMBOL_NAME(name) SYMBOL_QUOTED(name),

#define SHARED_LIBRARY(file, SYMBOLS, functions, ...)                                                        \
  {                                                                                                          \
    file, (const char *const[]){SYMBOLS(SYMBOL_NAME) NULL}, &(functions), PTHREAD_MUTEX_INITIALIZER, false,  \
        __VA_ARGS__                                                                                          \
  }

// Loads a library for the life of the process: the one that the process has by this name, or else one in the
// folders of $TROUPE_LIBRARY_PATH, or else one that the system finds. After NULL, `dlerror` says why.
void *shared_library_open(const char *file_name);

// Fills the table, once. Callable from any thread. The library stays loaded for the life of the process.
Status shared_library_load(SharedLibrary *library);
