// The programs that read infeeds. They say what shapes an infeed takes before a run does. Callable from any
// thread.
#pragma once

#include "actors/compilation.h"

// From when its interface is known until its last reference is gone. Both ignore a program with no feeds.
void readers_add(Compilation *compilation);
void readers_remove(Compilation *compilation);

// For an infeed that no run reads. Fails if a program that reads it has yet to be run, and no program takes
// these shapes from it.
Status readers_check(const Station *station, int64_t channel, Shapes shapes);
