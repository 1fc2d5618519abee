# Every build compiles the libraries. The binaries need clang, so only tests/fuzz/run.sh builds them.
cc_library(
    name = "array_target",
    srcs = ["array_fuzzer.c"],
    linkstatic = True,
    deps = [
        "//base",
        "//cli/arrays",
    ],
    alwayslink = True,
)

cc_library(
    name = "program_target",
    srcs = [
        "program_fuzzer.c",
        "word_mutator.c",
    ],
    linkstatic = True,
    deps = [
        "//base",
        "//compiler/sharding",
        "//hlo",
        "//interpreter",
    ],
    alwayslink = True,
)

cc_library(
    name = "executable_target",
    testonly = True,
    srcs = ["executable_fuzzer.c"],
    linkstatic = True,
    deps = [
        "//actors",
        "//base",
        "//tests/saved:inert",
        "//tests/saved:mutator",
    ],
    alwayslink = True,
)

[
    cc_binary(
        name = kind + "_fuzzer",
        testonly = True,
        linkopts = ["-fsanitize=fuzzer"],
        tags = ["manual"],
        deps = [kind + "_target"],
    )
    for kind in [
        "array",
        "executable",
        "program",
    ]
]
