package(
    default_testonly = True,
    default_visibility = ["//tests:__subpackages__"],
)

ARRAY_SOURCES = [
    "compare.c",
    "random.c",
]

cc_library(
    name = "arrays",
    srcs = ARRAY_SOURCES,
    hdrs = [
        "compare.h",
        "random.h",
    ],
    deps = [
        "//base",
        "//hlo",
    ],
)

cc_library(
    name = "search",
    srcs = glob(
        ["*.c"],
        exclude = ARRAY_SOURCES + [
            "*_test.c",
            "main.c",
        ],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        ":arrays",
        "//api",
        "//base",
        "//cli/arrays",
        "//compiler/passes",
        "//hlo",
        "//interpreter",
        "//tests/passes:lowered_form",
        "//tests/shim",
        "//tests/support:tensor_type",
    ],
)

cc_binary(
    name = "random_programs",
    srcs = ["main.c"],
    deps = [
        ":search",
        "//base",
    ],
)

cc_test(
    name = "random_test",
    size = "medium",
    srcs = ["random_test.c"],
    deps = [
        ":search",
        "//tests/support:test",
    ],
)
