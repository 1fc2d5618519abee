// How compiled code fails its run: it feeds out a message, padded or cut to so many bytes, on a channel that
// no user's program can have.
#pragma once

enum { ALARM_CHANNEL = -1, ALARM_BYTES = 1024 };
