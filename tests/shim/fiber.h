// What a kernel's thread and the shim's scheduler share. Kernels see this text too: it starts their dialect.
#pragma once

// A fiber's state lies at the top of its stack, which is aligned to its size.
#define FIBER_DEFINITIONS                                                                                    \
  enum { TR_STACK_BYTES = 512 << 10 };                                                                       \
  typedef enum {                                                                                             \
    TR_FINISHED,                                                                                             \
    TR_AT_WARP,                                                                                              \
    TR_AT_SHUFFLE,                                                                                           \
    TR_AT_MATCH,                                                                                             \
    TR_AT_BLOCK,                                                                                             \
    TR_AT_CLUSTER,                                                                                           \
    TR_AT_GRID,                                                                                              \
    TR_MISALIGNED,                                                                                           \
    TR_OUT_OF_BOUNDS                                                                                         \
  } TrState;                                                                                                 \
  typedef struct {                                                                                           \
    void *const *arguments;                                                                                  \
    char *shared;                                                                                            \
    long long block;                                                                                         \
    int thread;                                                                                              \
    TrState state;                                                                                           \
    int site;      /* Which barrier or shuffle of the source it is at. */                                    \
    unsigned bits; /* What it passes to a shuffle, and then what it gets. */                                 \
    int number;    /* The lane that it reads, or how many blocks a grid barrier has. */                      \
    const void *address;                                                                                     \
    void *stack_pointer;                                                                                     \
    void **scheduler;                                                                                        \
    void (*switch_stacks)(void **out_old, void *target);                                                     \
  } TrFiber;

FIBER_DEFINITIONS
