cc_library(
    name = "trial",
    testonly = True,
    srcs = ["trial.c"],
    hdrs = ["trial.h"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//api",
        "//hlo",
        "//tests/support:tensor_type",
        "//tests/support:test",
    ],
)

cc_test(
    name = "interpreter_test",
    size = "small",
    srcs = ["interpreter_test.c"],
    deps = [
        "//hlo",
        "//interpreter",
        "//tests/hlo:programs",
    ],
)

cc_test(
    name = "scalar_ops_test",
    srcs = ["scalar_ops_test.c"],
    deps = [":trial"],
)

cc_test(
    name = "scalar_source_test",
    srcs = ["scalar_source_test.c"],
    deps = [
        "//device",
        "//hlo",
        "//interpreter",
        "//tests/support:test",
    ],
)
