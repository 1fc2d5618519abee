// Changes saved executables field by field, since a changed byte mostly just breaks the lengths around it.
#pragma once

#include "base/wire.h"

// Appends the file with one field changed, dropped or repeated. The header is left as it was.
void mutate_saved_file(Text *changed, Bytes file, unsigned seed);
