cc_library(
    name = "actors",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//api:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//base",
        "//compiler",
        "//compiler/sharding",
        "//device",
        "//hlo",
        "//interpreter",
        "//queues",
        "//thunks",
        "//thunks/saved",
    ],
)
