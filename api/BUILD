exports_files(["troupe.h"])

# For programs that load the library themselves.
cc_library(
    name = "header",
    hdrs = ["troupe.h"],
    visibility = ["//visibility:public"],
)

cc_library(
    name = "api",
    srcs = glob(
        [
            "*.c",
            "*.h",
        ],
        exclude = ["troupe.h"],
    ),
    hdrs = ["troupe.h"],
    visibility = ["//visibility:public"],
    deps = [
        "//actors",
        "//base",
        "//device",
        "//hlo",
        "//queues",
        "//thunks",
    ],
    alwayslink = True,
)

cc_binary(
    name = "libtroupe.so",
    linkopts = [
        "-Wl,-rpath,$$ORIGIN",
        "-Wl,-soname,libtroupe.so",
        # Threads that have used jemalloc call it as they end, so dlclose must leave it mapped.
        "-Wl,-z,nodelete",
        "-Wl,--version-script=$(location exports.lds)",
    ],
    linkshared = True,
    visibility = ["//visibility:public"],
    deps = [
        "exports.lds",
        ":api",
    ],
)
