// Eigenvalues and eigenvectors of tiny real matrices, as elementwise ops over their batch.
#pragma once

#include "compiler/passes/rewriter.h"

enum { LARGEST_TINY_EIGH = 4 };

// The results of an OP_EIGH, for finite matrices.
Values build_tiny_eigh(Rewriter *rewriter, Value *matrices, bool lower);
