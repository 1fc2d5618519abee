load("@deps//:cuda.bzl", "HAS_CUDA")

package(default_visibility = [
    "//actors:__subpackages__",
    "//api:__subpackages__",
    "//compiler:__subpackages__",
    "//tests:__subpackages__",
    "//thunks:__subpackages__",
])

cc_library(
    name = "device",
    srcs = glob([
        "*.c",
        "cpu/*.c",
    ]) + (glob(
        ["cuda/*.c"],
        exclude = ["cuda/absent.c"],
    ) if HAS_CUDA else ["cuda/absent.c"]),
    hdrs = glob(["**/*.h"]),
    deps = [
        "//base",
        "@deps//:cuda",
        "@deps//:openblas",
        "@deps//:xxhash",
    ],
)
