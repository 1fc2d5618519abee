"""What `troupe explain` says of sharded programs. Random programs check the values."""

import re

import pytest
from jaxlib.mlir.dialects import stablehlo

ADD = "add {\n a = f32[] parameter(0)\n b = f32[] parameter(1)\n ROOT c = f32[] add(a, b)\n}\n"
LESS = ADD.replace("f32[] add(a, b)", "pred[] compare(a, b), direction=LT").replace("add", "less")
ROWS = "sharding={devices=[4,1]<=[4]}"
COLUMNS = "sharding={devices=[1,4]<=[4]}"
WHOLE = "sharding={replicated}"
GRADIENT = "dot(x, x), lhs_contracting_dims={0}, rhs_contracting_dims={0}"


def hlo(shell, body, rows=ROWS, header=""):
    entry = f"ENTRY main {{\n x = f32[64,64] parameter(0), {rows}\n {body}\n}}\n"
    return shell.write("program.hlo", f"HloModule sharded, num_partitions=4{header}\n{ADD}{LESS}{entry}")


def traffic(text):
    return tuple(map(int, re.search(r"receives up to (\d+) bytes in (\d+) exchanges", text).groups()))


SHARD = 16 * 64 * 4


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("y = f32[64,64] transpose(x), dimensions={1,0}", (0, 0)),
        ("y = f32[8,8,64] reshape(x)", (0, 0)),
        ("y = f32[64,64] sort(x), dimensions={1}, to_apply=less", (0, 0)),
        (f"y = f32[64,64] negate(x), {WHOLE}", (3 * SHARD, 1)),
        (f"y = f32[64,64] negate(x), {COLUMNS}", (3 * SHARD // 4, 1)),
        ("y = f32[64,64] negate(x), sharding={devices=[4,1]3,2,1,0}", (SHARD, 1)),
        (f"y = f32[64,64] {GRADIENT}", (6 * SHARD, 1)),
        (f"y = f32[64,64] {GRADIENT}, {ROWS}", (3 * SHARD, 1)),
        (f"y = f32[64,64] {GRADIENT}\n z = f32[64,64] add(y, y)", (6 * SHARD, 1)),
        ("y = f32[63,64] slice(x), slice={[1:64], [0:64]}, " + ROWS, (64 * 4, 1)),
    ],
)
def test_no_more_moves_than_must(shell, body, expected):
    assert traffic(shell.succeeds("explain", hlo(shell, body))) == expected


def test_a_product_is_shared(shell):
    text = shell.succeeds("explain", hlo(shell, f"y = f32[64,64] {GRADIENT}"))
    assert f"does {64**3 // 4} of the program's {64**3} multiply-adds" in text


def test_small_sums_are_combined(shell):
    body = """zero = f32[] constant(0)
        a = f32[64] reduce(x, zero), dimensions={0}, to_apply=add
        y = f32[64,64] tanh(x)
        b = f32[64] reduce(y, zero), dimensions={0}, to_apply=add
        c = f32[64] multiply(a, b)"""
    assert traffic(shell.succeeds("explain", hlo(shell, body))) == (2 * 64 * 6, 1)


def test_a_large_sum_starts_before_work_that_does_not_need_it(shell):
    body = """y = f32[64,64,64] broadcast(x), dimensions={0,2}
        gradient = f32[64,64,64,64] dot(y, y), lhs_contracting_dims={0}, rhs_contracting_dims={0}
        other = f32[64,64] sort(x), dimensions={1}, to_apply=less
        update = f32[64,64,64,64] negate(gradient)
        ROOT both = (f32[64,64], f32[64,64,64,64]) tuple(other, update)"""
    text = shell.succeeds("explain", hlo(shell, body), "--platform", "interpreter")
    ops = re.findall(r"\b(dot_general|exchange|sort|negate)\b", text[text.index("counts once") :])
    assert ops[:5] == ["dot_general", "exchange", "exchange", "sort", "negate"]


def test_an_op_that_gathers_is_named(shell):
    text = shell.succeeds("explain", hlo(shell, "y = f32[64,64] sort(x), dimensions={0}, to_apply=less"))
    assert "program.hlo:14:2: sort gathers operand 0, f32[64,64]" in text


def test_a_compiled_module_is_already_partitioned(shell):
    text = shell.succeeds("explain", hlo(shell, f"y = f32[64,64] {GRADIENT}", header=", is_scheduled=true"))
    assert traffic(text) == (0, 0)


@pytest.mark.parametrize(
    ("sharding", "cause"),
    [
        ("{devices=[3,1]<=[3]}", "does not fit 4 partitions"),
        ("{devices=[4]<=[4]}", "rank is not its array's"),
        ("{devices=[2,2]0,1,1,3}", "must list each of 4 partitions once"),
        ("{devices=[4,1]<=[2,2]T(0,0)}", "do not fit together"),
        ("{tiled}", "replicated"),
    ],
)
def test_a_bad_hlo_sharding_is_refused(shell, sharding, cause):
    assert cause in shell.fails("explain", hlo(shell, "y = f32[64,64] negate(x)", f"sharding={sharding}"))


def shardy(shell, sharding):
    return shell.write(
        "program.mlir",
        f"""module attributes {{mhlo.num_partitions = 4}} {{
          sdy.mesh @mesh = <["a"=4]>
          func.func @main(%x: tensor<8x8xf32> {{sdy.sharding = #sdy.sharding<@mesh, [{{"a"}}, {{}}]>}})
              -> tensor<8x8xf32> {{
            %y = sdy.sharding_constraint %x <{sharding}> : tensor<8x8xf32>
            return %y : tensor<8x8xf32>
          }}
        }}""",
    )


@pytest.mark.parametrize(
    ("sharding", "expected"),
    [
        ('@mesh, [{"a":(1)2, ?}p0, {?}]', (0, 0)),
        ('@mesh, [{"a":(1)2}, {}], replicated={"a":(2)2}', (64, 1)),
        ('mesh<["c"=2, "d"=2]>, [{"c", "d"}, {}]', (0, 0)),
        ('mesh<["c"=4], device_ids=[1, 0, 2, 3]>, [{"c"}, {}]', (64, 1)),
    ],
)
def test_shardy_text_has_parts_of_axes_and_other_meshes(shell, sharding, expected):
    assert traffic(shell.succeeds("explain", shardy(shell, sharding))) == expected


@pytest.mark.parametrize(
    ("sharding", "cause"),
    [
        ('@mesh, [{"a"}, {"a"}]', "uses a mesh axis twice"),
        ('@mesh, [{"a":(1)2, "a":(1)2}, {}]', "uses a mesh axis twice"),
        ('@mesh, [{"b"}, {}]', 'no axis "b"'),
        ('@mesh, [{"a":(4)2}, {}]', "does not fit in it"),
        ("@other, [{}, {}]", "missing or malformed"),
        ("@mesh, [{}]", "rank is not its array's"),
    ],
)
def test_a_bad_shardy_sharding_is_refused(shell, sharding, cause):
    assert cause in shell.fails("explain", shardy(shell, sharding))


@pytest.mark.parametrize(
    ("groups", "sources"),
    [
        ("mesh['a'=2,'b'=2] {'a'}", "[0,2,1,3]"),
        ("mesh['a'=4] {'a':(2)2}", "[0,1,2,3]"),
        ("mesh['a'=2,'b'=2], device_ids=([2,2]T(1,0)) {'a'}", "[0,1,2,3]"),
        ("mesh['a'=2,'b'=2], device_ids=(3,0,1,2) {'a'}", "[3,1,0,2]"),
    ],
)
def test_groups_may_be_axes_of_a_mesh(shell, groups, sources):
    body = f"y = f32[64,64] all-reduce(x), channel_id=1, replica_groups={groups}, use_global_device_ids=true"
    text = shell.succeeds("explain", hlo(shell, body + ", to_apply=add", WHOLE))
    assert f" sources={sources} " in text


def test_stablehlo_has_such_groups_in_text_and_bytecode(shell):
    text = """module attributes {mhlo.num_partitions = 4} {
      func.func @main(%x: tensor<f32>) -> tensor<2xf32> {
        %row = stablehlo.reshape %x : (tensor<f32>) -> tensor<1xf32>
        %y = "stablehlo.all_gather"(%row) {use_global_device_ids, all_gather_dim = 0,
          channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>,
          replica_groups = #stablehlo.replica_group_mesh_axes<
            mesh = #stablehlo.mesh<axes = [#stablehlo.mesh_axis<name = "a", size = 4>]>,
            axes = [#stablehlo.axis_ref<name = "a", sub_axis_info = (1)2>]>
        } : (tensor<1xf32>) -> tensor<2xf32>
        return %y : tensor<2xf32>
      }
    }"""
    (shell.folder / "program.mlirbc").write_bytes(stablehlo.serialize_portable_artifact_str(text, "1.16.0"))
    for name in shell.write("program.mlir", text), "program.mlirbc":
        assert " sources=[0,2,1,3] " in shell.succeeds("explain", name)


def test_a_manual_region_is_read_from_text(shell):
    text = """module attributes {mhlo.num_partitions = 4} {
      sdy.mesh @mesh = <["a"=2, "b"=2]>
      func.func @main(%x: tensor<8x8xf32> {sdy.sharding = #sdy.sharding<@mesh, [{"a"}, {"b"}]>})
          -> tensor<4x8xf32> {
        %y = sdy.manual_computation(%x) in_shardings=[<@mesh, [{"a", ?}, {?}]>]
            out_shardings=[<@mesh, [{?}, {?}]>] manual_axes={"a"} (%rows: tensor<4x8xf32>) {
          %sum = "stablehlo.all_reduce"(%rows) <{use_global_device_ids,
            channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>,
            replica_groups = #stablehlo.replica_group_mesh_axes<mesh = @mesh,
              axes = [#stablehlo.axis_ref<name = "a">]>}> ({
          ^bb0(%left: tensor<f32>, %right: tensor<f32>):
            %both = stablehlo.add %left, %right : tensor<f32>
            stablehlo.return %both : tensor<f32>
          }) : (tensor<4x8xf32>) -> tensor<4x8xf32>
          sdy.return %sum : tensor<4x8xf32>
        } : (tensor<8x8xf32>) -> tensor<4x8xf32>
        return %y : tensor<4x8xf32>
      }
    }"""
    assert traffic(shell.succeeds("explain", shell.write("program.mlir", text))) == (4 * 4 * 4, 1)


def test_tiles_become_terms_where_they_are(shell):
    text = shell.succeeds("explain", hlo(shell, "y = f32[64,64] negate(x), sharding={unreduced}"))
    assert traffic(text) == (0, 0)
