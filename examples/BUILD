# embed_cuda.c is left out, as it links CUDA's runtime library.
[
    cc_binary(
        name = source.removesuffix(".c"),
        srcs = [source],
        copts = ["-Iapi"],
        deps = ["//api"],
    )
    for source in glob(
        ["*.c"],
        exclude = ["embed_cuda.c"],
    )
]
