cc_library(
    name = "saved",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//actors:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//base",
        "//device",
        "//hlo",
        "//thunks",
    ],
)
