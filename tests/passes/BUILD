package(default_testonly = True)

cc_library(
    name = "lowered_form",
    srcs = ["lowered_form.c"],
    hdrs = ["lowered_form.h"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//compiler/passes",
        "//device",
        "//hlo",
    ],
)

cc_library(
    name = "harness",
    srcs = ["harness.c"],
    hdrs = ["harness.h"],
    deps = [
        ":lowered_form",
        "//device",
        "//hlo",
        "//interpreter",
        "//tests/random:arrays",
        "//tests/support:test",
    ],
)

cc_test(
    name = "passes_test",
    size = "small",
    srcs = glob(["*_test.c"]),
    deps = [
        ":harness",
        "//compiler/passes",
    ],
)

cc_binary(
    name = "scaling",
    srcs = ["scaling.c"],
    deps = [
        "//compiler",
        "//compiler/sharding",
        "//hlo",
    ],
)
