package(default_visibility = ["//tests:__subpackages__"])

cc_library(
    name = "test",
    testonly = True,
    srcs = ["test.c"],
    hdrs = ["test.h"],
    deps = [
        "//base",
        "@deps//:cunit",
    ],
)

cc_library(
    name = "usage",
    testonly = True,
    srcs = ["usage.c"],
    hdrs = ["usage.h"],
)

cc_library(
    name = "tensor_type",
    testonly = True,
    srcs = ["tensor_type.c"],
    hdrs = ["tensor_type.h"],
    deps = [
        "//base",
        "//hlo",
    ],
)

# For tests that use mailboxes under ThreadSanitizer.
cc_library(
    name = "zeromq_suppression",
    testonly = True,
    srcs = ["zeromq_suppression.c"],
    linkopts = ["-Wl,--export-dynamic-symbol=__tsan_default_suppressions"],
    alwayslink = True,
)
