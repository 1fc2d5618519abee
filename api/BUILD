exports_files(["troupe.h"])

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
        "-Wl,--version-script=$(location exports.lds)",
    ],
    linkshared = True,
    visibility = ["//visibility:public"],
    deps = [
        "exports.lds",
        ":api",
    ],
)
