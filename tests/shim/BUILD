package(default_visibility = ["//tests:__subpackages__"])

# Registers the platform "shim" in whatever links it.
cc_library(
    name = "shim",
    testonly = True,
    srcs = glob([
        "*.c",
        "*.h",
    ]),
    deps = [
        "//base",
        "//device",
    ],
    alwayslink = True,
)

# The command line, with `--platform shim`.
cc_binary(
    name = "troupe",
    testonly = True,
    deps = [
        ":shim",
        "//cli:commands",
    ],
)
