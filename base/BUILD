cc_library(
    name = "base",
    srcs = glob(["**/*.c"]) + ["prelude/assembled.inc"],
    hdrs = glob(["**/*.h"]),
    linkopts = [
        "-Wl,--build-id",
        "-ldl",
        "-lm",
        "-pthread",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "@deps//:jemalloc",
        "@deps//:xxhash",
    ],
)

# In order of dependence.
PRELUDE = [
    "prelude/types.h",
    "prelude/operators.inc",
    "prelude/integer.inc",
    "prelude/real.inc",
    "prelude/narrow.inc",
    "prelude/special.inc",
    "prelude/complex.inc",
    "prelude/complex_functions.inc",
]

genrule(
    name = "assemble_prelude",
    srcs = PRELUDE + ["prelude/assemble.awk"],
    outs = ["prelude/assembled.inc"],
    cmd = "awk -f $(location prelude/assemble.awk) %s >$@" % " ".join(["$(location %s)" % path for path in PRELUDE]),
)
