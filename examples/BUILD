cc_binary(
    name = "square",
    srcs = ["square.c"],
    copts = ["-Iapi"],
    deps = ["//api"],
)

cc_binary(
    name = "serve",
    srcs = ["serve.c"],
    copts = ["-Iapi"],
    deps = ["//api"],
)

cc_binary(
    name = "load",
    srcs = ["load.c"],
    copts = ["-Iapi"],
    deps = ["//api"],
)

cc_binary(
    name = "embed",
    srcs = ["embed.c"],
    copts = ["-Iapi"],
    deps = ["//api"],
)

cc_binary(
    name = "stream",
    srcs = ["stream.c"],
    copts = ["-Iapi"],
    deps = ["//api"],
)
