cc_library(
    name = "pjrt",
    srcs = glob([
        "*.c",
        "*.inc",
        "*.h",
    ]),
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//api",
        "//base",
    ],
    alwayslink = True,
)

cc_binary(
    name = "libtroupe_pjrt.so",
    linkopts = [
        "-Wl,-rpath,$$ORIGIN",
        "-Wl,--version-script=$(location exports.lds)",
    ],
    linkshared = True,
    visibility = ["//visibility:public"],
    deps = [
        "exports.lds",
        ":pjrt",
    ],
)
