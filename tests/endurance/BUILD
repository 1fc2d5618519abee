# The linker sends the library's calls of these functions through faults.c, so the product has no hooks.
WRAPPED = [
    "calloc",
    "free",
    "localcalloc",
    "localfree",
    "localposix_memalign",
    "localrealloc",
    "mkostemp",
    "posix_memalign",
    "posix_spawnp",
    "pthread_create",
    "realloc",
    "zmq_bind",
    "zmq_connect",
    "zmq_ctx_new",
    "zmq_socket",
]

cc_library(
    name = "faults",
    testonly = True,
    srcs = [
        "driver_faults.c",
        "faults.c",
        "faulty_platform.c",
    ],
    hdrs = ["faults.h"],
    linkopts = ["-Wl,--wrap=" + name for name in WRAPPED],
    deps = [
        "//base",
        "//device",
        "@deps//:cuda",
    ],
    alwayslink = True,
)

cc_library(
    name = "scenarios",
    testonly = True,
    srcs = [
        "programs.c",
        "programs.h",
        "scenarios.c",
    ],
    hdrs = ["scenarios.h"],
    deps = [
        "//api",
        "//base",
    ],
)

DEPENDENCIES = [
    ":faults",
    ":scenarios",
    "//tests/support:usage",
    "//tests/api:harness",
]

[
    cc_test(
        name = name + "_test",
        size = "medium",
        srcs = [name + "_test.c"],
        deps = DEPENDENCIES,
    )
    for name in [
        "injection",
        "soak",
    ]
]

cc_test(
    name = "injection_shim_test",
    size = "medium",
    srcs = ["injection_test.c"],
    args = ["platform_call"],
    env = {"TROUPE_PLATFORM": "shim"},
    deps = DEPENDENCIES,
)

cc_test(
    name = "injection_networked_test",
    size = "medium",
    srcs = ["injection_test.c"],
    args = ["platform_call"],
    env = {
        "TROUPE_PLATFORM": "networked",
        "TROUPE_TEST_IN_FULL": "1",
        "TROUPE_TEST_SCENARIO": "overlapped_collectives",
    },
    deps = DEPENDENCIES,
)

# It knows Troupe only through dlopen.
cc_test(
    name = "guest_test",
    size = "small",
    srcs = ["guest_test.c"],
    data = ["//api:libtroupe.so"],
    env = {"TROUPE_LIBRARY": "$(rootpath //api:libtroupe.so)"},
    deps = [
        "//tests/support:usage",
        "//api:header",
        "//tests/support:test",
        # For its search path, as the sanitizers' dlopen uses that of the program.
        "@deps//:openblas",
    ],
)
