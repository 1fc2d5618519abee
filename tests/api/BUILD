cc_library(
    name = "unequal_platform",
    testonly = True,
    srcs = ["unequal_platform.c"],
    hdrs = ["unequal_platform.h"],
    deps = [
        "//base",
        "//device",
    ],
    alwayslink = True,
)

cc_library(
    name = "streamed_platform",
    testonly = True,
    srcs = ["streamed_platform.c"],
    hdrs = ["streamed_platform.h"],
    deps = [
        "//actors",
        "//api",
        "//base",
        "//device",
        "//tests/support:test",
    ],
    alwayslink = True,
)

cc_library(
    name = "networked_platform",
    testonly = True,
    srcs = ["networked_platform.c"],
    deps = [
        "//base",
        "//device",
    ],
    alwayslink = True,
)

# The plugin with that platform, for the tests of several processes.
cc_binary(
    name = "libtroupe_pjrt.so",
    testonly = True,
    linkshared = True,
    deps = [
        ":networked_platform",
        "//pjrt",
    ],
)

cc_library(
    name = "harness",
    testonly = True,
    srcs = ["harness.c"],
    hdrs = ["harness.h"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        ":networked_platform",
        ":streamed_platform",
        ":unequal_platform",
        "//api",
        "//base",
        "//tests/shim",
        "//tests/support:test",
        "//tests/support:usage",
        "//tests/support:zeromq_suppression",
    ],
)

TESTS = glob(
    ["*_test.c"],
    exclude = [
        "fault_test.c",
        "handover_test.c",
        "process_test.c",
    ],
)

# They run on the platform that TROUPE_PLATFORM names. Each drives several actors, so all are concurrent.
[
    cc_test(
        name = source.removesuffix(".c"),
        size = "small",
        srcs = [source],
        tags = ["concurrent"],
        deps = [":harness"],
    )
    for source in TESTS
]

# The actors poll the GPU shim and stage its copies, as they do for a GPU.
[
    cc_test(
        name = source.removesuffix("test.c") + "shim_test",
        size = "small",
        srcs = [source],
        env = {"TROUPE_PLATFORM": "shim"},
        deps = [":harness"],
    )
    for source in TESTS
]

# Devices that differ, and share no memory.
[
    cc_test(
        name = topic + "_unequal_test",
        size = "small",
        srcs = [topic + "_test.c"],
        env = {"TROUPE_PLATFORM": "unequal"},
        tags = ["concurrent"],
        deps = [":harness"],
    )
    for topic in [
        "collective",
        "graph_stress",
        "scheduler",
    ]
]

# Each brings a platform of its own.
[
    cc_test(
        name = topic + "_test",
        size = "small",
        srcs = [topic + "_test.c"],
        tags = ["concurrent"],
        deps = [
            ":harness",
            "//device",
        ],
    )
    for topic in [
        "fault",
        "handover",
    ]
]

# Devices that trade over a network: in one process, and in several.
[
    cc_test(
        name = topic + "_networked_test",
        size = "small",
        srcs = [topic + "_test.c"],
        env = {"TROUPE_PLATFORM": "networked"},
        tags = ["concurrent"],
        deps = [":harness"],
    )
    for topic in [
        "collective",
        "graph_stress",
        "process",
    ]
]
