package(default_visibility = [
    "//actors:__subpackages__",
    "//api:__subpackages__",
    "//compiler:__subpackages__",
    "//tests:__subpackages__",
    "//thunks:__subpackages__",
])

cc_library(
    name = "thunks",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//base",
        "//device",
        "//hlo",
        "//interpreter",
    ],
)
