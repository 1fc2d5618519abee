[
    cc_test(
        name = source.removesuffix(".c"),
        size = "small",
        srcs = [source],
        data = glob(["fixtures/*"]),
        deps = [
            "//base",
            "//hlo",
            "//interpreter",
            "//tests/support:test",
        ],
    )
    for source in glob(["*_test.c"])
]
