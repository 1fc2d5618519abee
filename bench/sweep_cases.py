"""The cases of the sweep: each family of ops at small, large and awkward sizes, and in several types."""

import dataclasses
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

DISTINCT_VALUES = 4_194_319  # A prime, so that repeating them gives no two rows alike.
MILLIONS = 1 << 22
LARGE = (8192, 4096)
AWKWARD = (4097, 4099)
NARROW = (MILLIONS, 6)


@dataclasses.dataclass(frozen=True)
class Input:
    """The recipe for an argument. Equal recipes share one array."""

    kind: Literal["normal", "indices", "skewed", "permutation", "general", "definite"]
    shape: tuple[int, ...]
    dtype: str
    limit: int = 0

    def __str__(self) -> str:
        return f"{self.dtype}[{','.join(map(str, self.shape))}]"

    def draw(self, count: int) -> np.ndarray:
        random = np.random.default_rng(self.shape)
        if self.kind == "indices":
            return random.integers(self.limit, size=count)
        if self.kind == "skewed":
            return self.limit * random.random(count) ** 8
        if self.kind == "permutation":
            return random.permutation(self.limit)[:count]
        values = random.standard_normal(count, np.float32)
        return values + 1j * values[::-1] if self.dtype.startswith("complex") else values

    def make(self) -> np.ndarray:
        values = self.draw(min(math.prod(self.shape), DISTINCT_VALUES))
        array = np.resize(values.astype(jnp.dtype(self.dtype)), self.shape)
        if self.kind in ("general", "definite"):
            side = self.shape[-1]
            array = array / side + np.eye(side, dtype=self.dtype)
        if self.kind == "general":  # Well conditioned, yet in need of pivoting.
            array = np.roll(array, 1, axis=-2)
        elif self.kind == "definite":
            array = array + array.swapaxes(-1, -2).conj()
        return array


@dataclasses.dataclass(frozen=True)
class Case:
    """Without a function, the case is a transfer of its one input: an upload or a download."""

    operation: str
    function: Callable[..., Any] | None
    inputs: tuple[Input, ...]

    @property
    def name(self) -> str:
        return " ".join([self.operation, *map(str, self.inputs[:2])])

    @property
    def needs_x64(self) -> bool:
        return any(recipe.dtype in ("float64", "int64", "complex128") for recipe in self.inputs)


def case(operation: str, function: Callable[..., Any] | None, *inputs: Input) -> Case:
    return Case(operation, function, inputs)


def floats(*shape: int, dtype: str = "float32") -> Input:
    return Input("normal", shape, dtype)


def indices(limit: int, *shape: int, dtype: str = "int32") -> Input:
    return Input("indices", shape, dtype, limit)


def sorts() -> Iterator[Case]:
    for shape in [(1000,), (50_000,), (1_000_003,), (MILLIONS,), (4096, 1000), (100_000, 12), (64, 32768)]:
        yield case("sort", jnp.sort, floats(*shape))
    yield case("sort", jnp.sort, floats(1 << 24))
    yield case("sort", jnp.sort, floats(200, 30_000))
    yield case("sort", jnp.sort, indices(1 << 30, MILLIONS))
    yield case("sort", jnp.sort, floats(MILLIONS, dtype="bfloat16"))
    yield case("sort", jnp.sort, floats(1_000_003, dtype="float64"))
    yield case("sort axis 0", partial(jnp.sort, axis=0), floats(1000, 4096))
    for shape in [(MILLIONS,), (64, 32768), (16384, 128)]:
        yield case("argsort", jnp.argsort, floats(*shape))
    yield case("lexsort", lambda x, y: jnp.lexsort((x, y)), floats(1_000_003), indices(100, 1_000_003))


def top_k() -> Iterator[Case]:
    for count, shape in [
        (5, (4096, 1000)),
        (50, (64, 32768)),
        (2, (100_000, 12)),
        (8, (16384, 256)),
        (40, (1, 50257)),
        (10, (MILLIONS,)),
        (1000, (1_000_003,)),
    ]:
        yield case(f"top {count}", partial(lax.top_k, k=count), floats(*shape))
    yield case("top 16", partial(lax.top_k, k=16), floats(32, 131072, dtype="bfloat16"))


def scans() -> Iterator[Case]:
    for shape in [(1000,), (1_000_003,), (1 << 24,), (4096, 1000), (100_000, 12), (64, 32768)]:
        yield case("cumsum", partial(jnp.cumsum, axis=-1), floats(*shape))
    for shape in [(4096, 1000), NARROW, (12, 100_000)]:
        yield case("cumsum axis 0", partial(jnp.cumsum, axis=0), floats(*shape))
    yield case("cumsum", jnp.cumsum, indices(256, MILLIONS))
    yield case("cummax reversed", partial(lax.cummax, axis=1, reverse=True), floats(*AWKWARD))
    yield case("cumlogsumexp", partial(lax.cumlogsumexp, axis=1), floats(4096, 1000))


def gathers() -> Iterator[Case]:
    for table, picks in [
        ((MILLIONS,), MILLIONS),
        ((50_000, 768), 16384),
        ((100, 3), MILLIONS),
        ((1000,), 10),
    ]:
        yield case("rows", lambda x, i: x[i], floats(*table), indices(table[0], picks))
    yield case("rows", lambda x, i: x[i], floats(50_000, 771, dtype="bfloat16"), indices(50_000, 16384))
    yield case("columns", lambda x, i: x[:, i], floats(*AWKWARD), indices(4099, 2000))
    yield case("along", partial(jnp.take_along_axis, axis=1), floats(4096, 1000), indices(1000, 4096, 500))
    yield case("searchsorted", jnp.searchsorted, floats(50_000), floats(1_000_003))


def add_at(table: jax.Array, places: jax.Array, updates: jax.Array) -> jax.Array:
    return table.at[places].add(updates)


def scatters() -> Iterator[Case]:
    for table, picks in [
        ((MILLIONS,), MILLIONS),
        ((200_000,), MILLIONS),
        ((10_000,), MILLIONS),
        ((1000,), MILLIONS),
        ((50_000, 768), 16384),
        ((100, 3), 1 << 20),
        ((10_000, 64), 200_000),
        ((1000,), 1000),
    ]:
        yield case("add", add_at, floats(*table), indices(table[0], picks), floats(picks, *table[1:]))
    skewed = Input("skewed", (16384,), "int32", 50_000)
    yield case("add skewed", add_at, floats(50_000, 768), skewed, floats(16384, 768))
    places = indices(50_000, MILLIONS)
    yield case("add", add_at, indices(256, 50_000), places, indices(256, MILLIONS))
    yield case("max", lambda x, i, y: x.at[i].max(y), floats(50_000), places, floats(MILLIONS))
    for table, picks in [((MILLIONS,), 1 << 20), ((50_000, 768), 16384)]:
        distinct = Input("permutation", (picks,), "int32", table[0])
        yield case("set", lambda x, i, y: x.at[i].set(y), floats(*table), distinct, floats(picks, *table[1:]))
    yield case("histogram", partial(jnp.bincount, length=256), indices(256, MILLIONS))
    yield case("nonzero", lambda x: jnp.nonzero(x > 1, size=1 << 20), floats(MILLIONS))


def reductions() -> Iterator[Case]:
    for shape in [LARGE, AWKWARD, NARROW, (64, 32, 4099)]:
        for axis in range(len(shape)):
            yield case(f"sum axis {axis}", partial(jnp.sum, axis=axis), floats(*shape))
    for recipe in [floats(1000), floats(*LARGE, dtype="bfloat16"), floats(*AWKWARD, dtype="float64")]:
        yield case("sum", jnp.sum, recipe)
    yield case("max axis 1", partial(jnp.max, axis=1), indices(100, *LARGE, dtype="int8"))
    for axis in (0, 1):
        yield case(f"argmax axis {axis}", partial(jnp.argmax, axis=axis), floats(*LARGE))
    yield case("variance by channel", partial(jnp.var, axis=(0, 2, 3)), floats(32, 64, 56, 56))
    yield case("softmax", jax.nn.softmax, floats(512, 50257))
    yield case("max pool", max_pool, floats(32, 56, 56, 64))
    yield case("max pool gradient", jax.grad(lambda x: max_pool(x).sum()), floats(32, 56, 56, 64))


def max_pool(images: jax.Array) -> jax.Array:
    pooled: jax.Array = lax.reduce_window(images, -jnp.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME")
    return pooled


def transposes() -> Iterator[Case]:
    for shape in [LARGE, AWKWARD, NARROW, (6, MILLIONS), (30, 50)]:
        yield case("transpose", jnp.transpose, floats(*shape))
    yield case("transpose", jnp.transpose, floats(*LARGE, dtype="bfloat16"))
    yield case("transpose", jnp.transpose, indices(100, *LARGE, dtype="int8"))
    yield case("channels last", lambda x: x.transpose(0, 2, 3, 1), floats(32, 64, 56, 56))
    yield case("swap heads", lambda x: x.transpose(0, 2, 1, 3), floats(32, 1024, 12, 64, dtype="bfloat16"))
    yield case("reverse", jnp.flip, floats(*LARGE))


def joins() -> Iterator[Case]:
    for recipe in [floats(*LARGE), floats(*AWKWARD), floats(*NARROW), floats(*AWKWARD, dtype="bfloat16")]:
        yield case("concatenate", lambda x: jnp.concatenate([x, x * 2], 1), recipe)
        yield case("pad", lambda x: jnp.pad(x, 1), recipe)
    yield case("stack 24", lambda x: jnp.stack([x + i for i in range(24)], -1), floats(1_000_003))
    yield case("pad interior", lambda x: lax.pad(x, 0.0, [(0, 0, 1), (0, 0, 1)]), floats(4096, 1000))
    yield case("roll", lambda x: jnp.roll(x, 5, 1), floats(*LARGE))


def draw(sampler: Callable[..., jax.Array], generator: str, seed: jax.Array) -> jax.Array:
    return sampler(jax.random.key(seed[0], impl=generator))


def random_bits() -> Iterator[Case]:
    samplers: dict[str, Callable[..., jax.Array]] = {
        "bits 16M": partial(jax.random.bits, shape=(1 << 24,)),
        "normal 1000": partial(jax.random.normal, shape=(1000,)),
        "normal 16M": partial(jax.random.normal, shape=(1 << 24,)),
        "bernoulli 4097x4099": partial(jax.random.bernoulli, shape=AWKWARD),
        "permutation 1M": partial(jax.random.permutation, x=1_000_003),
    }
    for name, sampler in samplers.items():
        yield case(name, partial(draw, sampler, "threefry2x32"), indices(9, 1))
    yield case("philox 16M", partial(draw, samplers["bits 16M"], "rbg"), indices(9, 1))


def ffts() -> Iterator[Case]:
    yield case("rfft", jnp.fft.rfft, floats(4096, 1000))
    yield case("irfft", lambda x: jnp.fft.irfft(x.at[:, ::512].set(0)), floats(4096, 513, dtype="complex64"))
    for length in (1024, MILLIONS, 10007):
        yield case("fft", jnp.fft.fft, floats(length, dtype="complex64"))
    yield case("fft2", jnp.fft.fft2, floats(1024, 1024, dtype="complex128"))


def products() -> Iterator[Case]:
    for left, right in [((1, 8192), LARGE), (LARGE, (4096, 1)), ((65536, 8, 8), (65536, 8, 8))]:
        yield case("matmul", jnp.matmul, floats(*left), floats(*right))


def convolve(images: jax.Array, kernel: jax.Array, stride: int, layout: str) -> jax.Array:
    space = layout.replace("N", "").replace("C", "")
    return lax.conv_general_dilated(
        images,
        kernel,
        window_strides=(stride,) * len(space),
        padding="SAME",
        dimension_numbers=(layout, f"{space}IO", layout),
        feature_group_count=images.shape[layout.index("C")] // kernel.shape[-2],
    )


def convolutions() -> Iterator[Case]:
    for images, kernel, dtype in [
        ((32, 56, 56, 64), (3, 3, 64, 64), "float32"),
        ((32, 56, 56, 64), (3, 3, 64, 64), "bfloat16"),
        ((32, 56, 56, 64), (3, 3, 1, 64), "float32"),
        ((8, 225, 225, 3), (7, 7, 3, 32), "float32"),
        ((1, 1_000_003, 1), (101, 1, 1), "float32"),
    ]:
        function = partial(convolve, stride=1, layout="NHWC" if len(images) == 4 else "NWC")
        yield case("convolve", function, floats(*images, dtype=dtype), floats(*kernel, dtype=dtype))


def factorisations() -> Iterator[Case]:
    for shape in [(65536, 8, 8), (1024, 48, 48), (64, 200, 200), (1000, 1000)]:
        general, definite = Input("general", shape, "float32"), Input("definite", shape, "float32")
        yield case("cholesky", jnp.linalg.cholesky, definite)
        yield case("solve", jnp.linalg.solve, general, floats(*shape[:-1], 2))
        yield case("triangular", jax.scipy.linalg.solve_triangular, definite, floats(*shape))
    yield case("inverse", jnp.linalg.inv, Input("general", (100, 100), "float64"))
    yield case("lu", lambda x: lax.linalg.lu(x)[0], Input("general", (1024, 20, 20), "complex64"))
    for shape in [(1024, 48, 48), (2000, 300)]:
        yield case("qr", lambda x: [jnp.abs(factor) for factor in jnp.linalg.qr(x)], floats(*shape))
    for shape in [(4096, 3, 3), (256, 24, 24), (256, 256)]:
        yield case("eigh", jnp.linalg.eigvalsh, Input("definite", shape, "float32"))
        yield case("svd", jnp.linalg.svdvals, floats(*shape))


def transfers() -> Iterator[Case]:
    for shape in [(1000,), (1_000_003,), (1 << 24,)]:
        yield case("upload", None, floats(*shape))
        yield case("download", None, floats(*shape))


FAMILIES: dict[str, Callable[[], Iterator[Case]]] = {
    family.__name__: family
    for family in (
        *(sorts, top_k, scans, gathers, scatters, reductions, transposes, joins),
        *(random_bits, ffts, products, convolutions, factorisations, transfers),
    )
}
