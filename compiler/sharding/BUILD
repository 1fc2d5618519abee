cc_library(
    name = "sharding",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//actors:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//base",
        "//compiler/passes",
        "//hlo",
    ],
)
