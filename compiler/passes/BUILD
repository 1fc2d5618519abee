cc_library(
    name = "passes",
    srcs = glob(["**/*.c"]),
    hdrs = glob(["**/*.h"]),
    visibility = [
        "//compiler:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//base",
        "//compiler:interface",
        "//device",
        "//hlo",
        "//interpreter",
    ],
)
