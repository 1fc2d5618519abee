cc_library(
    name = "measuring",
    srcs = ["measuring.c"],
    hdrs = ["measuring.h"],
    deps = ["//api"],
)

[
    cc_binary(
        name = name,
        srcs = [name + ".c"],
        deps = [
            ":measuring",
            "//api",
            "//base",
        ],
    )
    for name in [
        "devices",
        "streams",
    ]
]
