"""Writes a first corpus for each fuzzer, in folders below the one given."""

import io
import pathlib
import sys

import jax
import numpy as np

from tests.readers.programs import INDICES, MATRIX, PROGRAMS


def program_seeds(function, arguments):
    exported = jax.export.export(jax.jit(function), platforms=("cpu", "cuda"))(*arguments)
    lowered = jax.jit(function).lower(*arguments)
    yield "stablehlo", lowered.as_text().encode()
    yield "stablehlo", lowered.compiler_ir().operation.get_asm(print_generic_op_form=True).encode()
    yield "bytecode", exported.mlir_module_serialized
    yield "bytecode", exported.serialize()
    yield "hlo", lowered.as_text("hlo").encode()
    yield "hlo", lowered.compile().as_text().encode()


def polymorphic_seeds():
    def function(x):
        return jax.numpy.pad(x, 1).reshape(-1)[1:] + x.shape[0], jax.numpy.cumsum(x[::-1], 0)

    argument = jax.ShapeDtypeStruct(jax.export.symbolic_shape("2*n, m"), np.float32)
    exported = jax.export.export(jax.jit(function))(argument)
    yield "stablehlo", exported.mlir_module().encode()
    yield "bytecode", exported.serialize()


def sharded_seeds():
    mesh = jax.sharding.Mesh(np.reshape(jax.devices("cpu"), (2, 2)), ("a", "b"))

    def function(x):
        rows = jax.lax.with_sharding_constraint(x[1:] @ x, jax.NamedSharding(mesh, jax.P("b")))
        total = jax.shard_map(
            lambda part: jax.lax.psum(part, "a"),
            mesh=mesh,
            in_specs=jax.P("a"),
            out_specs=jax.P(),
            axis_names={"a"},
        )
        return rows.reshape(-1).argmax(), total(x)

    argument = jax.ShapeDtypeStruct((4, 4), np.float32, sharding=jax.NamedSharding(mesh, jax.P("a", "b")))
    for uses_shardy in False, True:
        jax.config.update("jax_use_shardy_partitioner", uses_shardy)
        lowered = jax.jit(function).lower(argument)
        yield "stablehlo", lowered.as_text().encode()
        yield "hlo", lowered.as_text("hlo").replace(",", ", num_partitions=4,", 1).encode()
        yield "bytecode", jax.export.export(jax.jit(function))(argument).mlir_module_serialized


def array_seeds():
    arrays = (np.asfortranarray(MATRIX), INDICES.astype(">i8"), np.True_, np.zeros((0, 2), np.complex64))
    for save in (np.savez, np.savez_compressed, lambda file, *items: [np.save(file, item) for item in items]):
        file = io.BytesIO()
        save(file, *arrays)
        yield "arrays", file.getvalue()


def part_of(function, position):
    """One result alone makes a small seed, which the fuzzer explores faster."""
    return lambda *arguments: function(*arguments)[position]


def seeds():
    for program in PROGRAMS.values():
        for position in range(len(jax.eval_shape(program.function, *program.arguments))):
            yield from program_seeds(part_of(program.function, position), program.arguments)
    yield from polymorphic_seeds()
    yield from sharded_seeds()
    yield from array_seeds()


if __name__ == "__main__":
    jax.config.update("jax_traceback_in_locations_limit", 1)
    jax.config.update("jax_num_cpu_devices", 4)
    for number, (kind, content) in enumerate(seeds()):
        folder = pathlib.Path(sys.argv[1]) / kind
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"seed_{number}").write_bytes(content)
