package(default_visibility = ["//tests:__subpackages__"])

# Registers the platform "inert" in whatever links it.
cc_library(
    name = "inert",
    testonly = True,
    srcs = ["inert.c"],
    hdrs = ["inert.h"],
    deps = [
        "//actors",
        "//api",
        "//base",
        "//device",
    ],
    alwayslink = True,
)

cc_library(
    name = "mutator",
    testonly = True,
    srcs = ["mutator.c"],
    hdrs = ["mutator.h"],
    deps = [
        "//actors",
        "//base",
    ],
)

cc_test(
    name = "layouts_test",
    size = "small",
    srcs = ["layouts_test.c"],
    deps = [
        "//actors",
        "//base",
        "//tests/support:test",
        "//thunks/saved",
    ],
)

cc_test(
    name = "loader_test",
    size = "small",
    srcs = ["loader_test.c"],
    data = glob([
        "kept/**",
        "programs/*",
    ]),
    deps = [
        ":inert",
        ":mutator",
        "//actors",
        "//base",
        "//tests/api:harness",
    ],
)

# Writes the first corpus of tests/fuzz/run.sh.
cc_binary(
    name = "inert_troupe",
    testonly = True,
    deps = [
        ":inert",
        "//cli:commands",
    ],
)
