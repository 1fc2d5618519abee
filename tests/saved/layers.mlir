// Calls that only a GPU has: attention with its gradient, a convolution, and a product with an epilogue.
module @jit_f attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<1x512x4x64xbf16>, %arg1: tensor<8x32x32x64xbf16>, %arg2: tensor<3x3x64x64xbf16>, %arg3: tensor<512x512xbf16>, %arg4: tensor<512x512xbf16>) -> (tensor<1x512x4x64xbf16> {jax.result_info = "result[0]"}, tensor<1x512x4x64xbf16> {jax.result_info = "result[1]"}, tensor<8x32x32x64xbf16> {jax.result_info = "result[2]"}, tensor<512x512xbf16> {jax.result_info = "result[3]"}) {
    %0 = stablehlo.reshape %arg0 : (tensor<1x512x4x64xbf16>) -> tensor<1x512x4x1x64xbf16>
    %1 = stablehlo.dot_general %0, %arg0, batching_dims = [0, 2] x [0, 2], contracting_dims = [4] x [3], precision = [DEFAULT, DEFAULT], algorithm = <lhs_precision_type = bf16, rhs_precision_type = bf16, accumulation_type = f32, lhs_component_count = 1, rhs_component_count = 1, num_primitive_operations = 1, allow_imprecise_accumulation = false> : (tensor<1x512x4x1x64xbf16>, tensor<1x512x4x64xbf16>) -> tensor<1x4x512x1x512xf32>
    %cst = stablehlo.constant dense<1.250000e-01> : tensor<f32>
    %2 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f32>) -> tensor<1x4x512x1x512xf32>
    %3 = stablehlo.multiply %1, %2 : tensor<1x4x512x1x512xf32>
    %c = stablehlo.constant dense<true> : tensor<i1>
    %4 = stablehlo.broadcast_in_dim %c, dims = [] : (tensor<i1>) -> tensor<1x4x512x512xi1>
    %c_0 = stablehlo.constant dense<true> : tensor<i1>
    %5 = stablehlo.broadcast_in_dim %c_0, dims = [] : (tensor<i1>) -> tensor<512x512xi1>
    %6 = call @tril(%5) : (tensor<512x512xi1>) -> tensor<512x512xi1>
    %7 = stablehlo.broadcast_in_dim %6, dims = [2, 3] : (tensor<512x512xi1>) -> tensor<1x1x512x512xi1>
    %8 = stablehlo.broadcast_in_dim %7, dims = [0, 1, 2, 3] : (tensor<1x1x512x512xi1>) -> tensor<1x4x512x512xi1>
    %9 = stablehlo.and %4, %8 : tensor<1x4x512x512xi1>
    %cst_1 = stablehlo.constant dense<-2.38197633E+38> : tensor<f32>
    %10:2 = call @_where(%9, %3, %cst_1) : (tensor<1x4x512x512xi1>, tensor<1x4x512x1x512xf32>, tensor<f32>) -> (tensor<1x1x4x512x512xf32>, tensor<1x1x4x512x512xi1>)
    %cst_2 = stablehlo.constant dense<0xFF800000> : tensor<f32>
    %11 = stablehlo.reduce(%10#0 init: %cst_2) applies stablehlo.maximum across dimensions = [4] : (tensor<1x1x4x512x512xf32>, tensor<f32>) -> tensor<1x1x4x512xf32>
    %cst_3 = stablehlo.constant dense<0xFF800000> : tensor<f32>
    %12 = stablehlo.broadcast_in_dim %cst_3, dims = [] : (tensor<f32>) -> tensor<1x1x4x512xf32>
    %13 = stablehlo.maximum %12, %11 : tensor<1x1x4x512xf32>
    %14 = stablehlo.broadcast_in_dim %13, dims = [0, 1, 2, 3] : (tensor<1x1x4x512xf32>) -> tensor<1x1x4x512x1xf32>
    %15 = stablehlo.broadcast_in_dim %14, dims = [0, 1, 2, 3, 4] : (tensor<1x1x4x512x1xf32>) -> tensor<1x1x4x512x512xf32>
    %16 = stablehlo.subtract %10#0, %15 : tensor<1x1x4x512x512xf32>
    %17 = stablehlo.exponential %16 : tensor<1x1x4x512x512xf32>
    %cst_4 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %18 = stablehlo.reduce(%17 init: %cst_4) applies stablehlo.add across dimensions = [4] : (tensor<1x1x4x512x512xf32>, tensor<f32>) -> tensor<1x1x4x512xf32>
    %19 = stablehlo.broadcast_in_dim %18, dims = [0, 1, 2, 3] : (tensor<1x1x4x512xf32>) -> tensor<1x1x4x512x1xf32>
    %20 = stablehlo.broadcast_in_dim %19, dims = [0, 1, 2, 3, 4] : (tensor<1x1x4x512x1xf32>) -> tensor<1x1x4x512x512xf32>
    %21 = stablehlo.divide %17, %20 : tensor<1x1x4x512x512xf32>
    %22 = stablehlo.multiply %19, %19 : tensor<1x1x4x512x1xf32>
    %cst_5 = stablehlo.constant dense<1.000000e+00> : tensor<f32>
    %23 = stablehlo.broadcast_in_dim %cst_5, dims = [] : (tensor<f32>) -> tensor<1x1x4x512x1xf32>
    %24 = stablehlo.divide %23, %22 : tensor<1x1x4x512x1xf32>
    %25 = stablehlo.convert %21 : (tensor<1x1x4x512x512xf32>) -> tensor<1x1x4x512x512xbf16>
    %26 = stablehlo.dot_general %arg0, %25, batching_dims = [0, 2] x [1, 2], contracting_dims = [1] x [4], precision = [DEFAULT, DEFAULT] : (tensor<1x512x4x64xbf16>, tensor<1x1x4x512x512xbf16>) -> tensor<1x4x64x1x512xbf16>
    %27 = stablehlo.transpose %26, dims = [3, 0, 4, 1, 2] : (tensor<1x4x64x1x512xbf16>) -> tensor<1x1x512x4x64xbf16>
    %28 = stablehlo.transpose %27, dims = [1, 2, 3, 0, 4] : (tensor<1x1x512x4x64xbf16>) -> tensor<1x512x4x1x64xbf16>
    %29 = stablehlo.reshape %28 : (tensor<1x512x4x1x64xbf16>) -> tensor<1x512x4x64xbf16>
    %30 = stablehlo.convolution(%arg1, %arg2) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {stride = [1, 1], pad = [[1, 1], [1, 1]], lhs_dilate = [1, 1], rhs_dilate = [1, 1], reverse = [false, false]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64, precision_config = [#stablehlo<precision DEFAULT>, #stablehlo<precision DEFAULT>]} : (tensor<8x32x32x64xbf16>, tensor<3x3x64x64xbf16>) -> tensor<8x32x32x64xbf16>
    %31 = stablehlo.reshape %29 : (tensor<1x512x4x64xbf16>) -> tensor<1x512x4x1x64xbf16>
    %32 = stablehlo.transpose %31, dims = [3, 0, 1, 2, 4] : (tensor<1x512x4x1x64xbf16>) -> tensor<1x1x512x4x64xbf16>
    %33 = stablehlo.transpose %32, dims = [1, 3, 4, 0, 2] : (tensor<1x1x512x4x64xbf16>) -> tensor<1x4x64x1x512xbf16>
    %34 = stablehlo.dot_general %33, %arg0, batching_dims = [0, 1] x [0, 2], contracting_dims = [2] x [3], precision = [DEFAULT, DEFAULT] : (tensor<1x4x64x1x512xbf16>, tensor<1x512x4x64xbf16>) -> tensor<1x4x1x512x512xbf16>
    %35 = stablehlo.transpose %34, dims = [2, 0, 1, 3, 4] : (tensor<1x4x1x512x512xbf16>) -> tensor<1x1x4x512x512xbf16>
    %36 = stablehlo.dot_general %33, %25, batching_dims = [0, 1] x [1, 2], contracting_dims = [3, 4] x [0, 3], precision = [DEFAULT, DEFAULT] : (tensor<1x4x64x1x512xbf16>, tensor<1x1x4x512x512xbf16>) -> tensor<1x4x64x512xbf16>
    %37 = stablehlo.transpose %36, dims = [0, 3, 1, 2] : (tensor<1x4x64x512xbf16>) -> tensor<1x512x4x64xbf16>
    %38 = stablehlo.convert %35 : (tensor<1x1x4x512x512xbf16>) -> tensor<1x1x4x512x512xf32>
    %39 = stablehlo.broadcast_in_dim %24, dims = [0, 1, 2, 3, 4] : (tensor<1x1x4x512x1xf32>) -> tensor<1x1x4x512x512xf32>
    %40 = stablehlo.multiply %38, %39 : tensor<1x1x4x512x512xf32>
    %41 = stablehlo.multiply %40, %17 : tensor<1x1x4x512x512xf32>
    %cst_6 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %42 = stablehlo.reduce(%41 init: %cst_6) applies stablehlo.add across dimensions = [4] : (tensor<1x1x4x512x512xf32>, tensor<f32>) -> tensor<1x1x4x512xf32>
    %43 = stablehlo.reshape %42 : (tensor<1x1x4x512xf32>) -> tensor<1x1x4x512x1xf32>
    %44 = stablehlo.negate %43 : tensor<1x1x4x512x1xf32>
    %45 = stablehlo.broadcast_in_dim %19, dims = [0, 1, 2, 3, 4] : (tensor<1x1x4x512x1xf32>) -> tensor<1x1x4x512x512xf32>
    %46 = stablehlo.divide %38, %45 : tensor<1x1x4x512x512xf32>
    %cst_7 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %47 = stablehlo.reduce(%44 init: %cst_7) applies stablehlo.add across dimensions = [0, 1, 4] : (tensor<1x1x4x512x1xf32>, tensor<f32>) -> tensor<4x512xf32>
    %48 = stablehlo.broadcast_in_dim %47, dims = [2, 3] : (tensor<4x512xf32>) -> tensor<1x1x4x512xf32>
    %49 = stablehlo.broadcast_in_dim %48, dims = [0, 1, 2, 3] : (tensor<1x1x4x512xf32>) -> tensor<1x1x4x512x512xf32>
    %50 = stablehlo.add %46, %49 : tensor<1x1x4x512x512xf32>
    %51 = stablehlo.multiply %50, %17 : tensor<1x1x4x512x512xf32>
    %52 = call @_where_0(%10#1, %51) : (tensor<1x1x4x512x512xi1>, tensor<1x1x4x512x512xf32>) -> tensor<1x4x512x1x512xf32>
    %cst_8 = stablehlo.constant dense<1.250000e-01> : tensor<f32>
    %53 = stablehlo.broadcast_in_dim %cst_8, dims = [] : (tensor<f32>) -> tensor<1x4x512x1x512xf32>
    %54 = stablehlo.multiply %52, %53 : tensor<1x4x512x1x512xf32>
    %55 = stablehlo.dot_general %54, %0, batching_dims = [0, 1] x [0, 2], contracting_dims = [2, 3] x [1, 3], precision = [DEFAULT, DEFAULT], algorithm = <lhs_precision_type = bf16, rhs_precision_type = bf16, accumulation_type = f32, lhs_component_count = 1, rhs_component_count = 1, num_primitive_operations = 1, allow_imprecise_accumulation = false> : (tensor<1x4x512x1x512xf32>, tensor<1x512x4x1x64xbf16>) -> tensor<1x4x512x64xf32>
    %56 = stablehlo.transpose %55, dims = [0, 2, 1, 3] : (tensor<1x4x512x64xf32>) -> tensor<1x512x4x64xf32>
    %57 = stablehlo.convert %56 : (tensor<1x512x4x64xf32>) -> tensor<1x512x4x64xbf16>
    %58 = stablehlo.add %37, %57 : tensor<1x512x4x64xbf16>
    %59 = stablehlo.dot_general %54, %arg0, batching_dims = [0, 1] x [0, 2], contracting_dims = [4] x [1], precision = [DEFAULT, DEFAULT], algorithm = <lhs_precision_type = bf16, rhs_precision_type = bf16, accumulation_type = f32, lhs_component_count = 1, rhs_component_count = 1, num_primitive_operations = 1, allow_imprecise_accumulation = false> : (tensor<1x4x512x1x512xf32>, tensor<1x512x4x64xbf16>) -> tensor<1x4x512x1x64xf32>
    %60 = stablehlo.transpose %59, dims = [0, 2, 1, 3, 4] : (tensor<1x4x512x1x64xf32>) -> tensor<1x512x4x1x64xf32>
    %61 = stablehlo.convert %60 : (tensor<1x512x4x1x64xf32>) -> tensor<1x512x4x1x64xbf16>
    %62 = stablehlo.reshape %61 : (tensor<1x512x4x1x64xbf16>) -> tensor<1x512x4x64xbf16>
    %63 = stablehlo.add %58, %62 : tensor<1x512x4x64xbf16>
    %64 = stablehlo.dot_general %arg3, %arg4, contracting_dims = [1] x [0], precision = [DEFAULT, DEFAULT] : (tensor<512x512xbf16>, tensor<512x512xbf16>) -> tensor<512x512xbf16>
    %65 = stablehlo.slice %arg4 [0:1, 0:512] : (tensor<512x512xbf16>) -> tensor<1x512xbf16>
    %66 = stablehlo.reshape %65 : (tensor<1x512xbf16>) -> tensor<512xbf16>
    %67 = stablehlo.broadcast_in_dim %66, dims = [1] : (tensor<512xbf16>) -> tensor<1x512xbf16>
    %68 = stablehlo.broadcast_in_dim %67, dims = [0, 1] : (tensor<1x512xbf16>) -> tensor<512x512xbf16>
    %69 = stablehlo.add %64, %68 : tensor<512x512xbf16>
    %70 = call @relu(%69) : (tensor<512x512xbf16>) -> tensor<512x512xbf16>
    return %29, %63, %30, %70 : tensor<1x512x4x64xbf16>, tensor<1x512x4x64xbf16>, tensor<8x32x32x64xbf16>, tensor<512x512xbf16>
  }
  func.func private @tril(%arg0: tensor<512x512xi1>) -> tensor<512x512xi1> {
    %0 = stablehlo.iota dim = 0 : tensor<512x512xi32>
    %c = stablehlo.constant dense<0> : tensor<i32>
    %1 = stablehlo.broadcast_in_dim %c, dims = [] : (tensor<i32>) -> tensor<512x512xi32>
    %2 = stablehlo.add %0, %1 : tensor<512x512xi32>
    %3 = stablehlo.iota dim = 1 : tensor<512x512xi32>
    %4 = stablehlo.compare GE, %2, %3, SIGNED : (tensor<512x512xi32>, tensor<512x512xi32>) -> tensor<512x512xi1>
    %c_0 = stablehlo.constant dense<false> : tensor<i1>
    %5 = stablehlo.broadcast_in_dim %c_0, dims = [] : (tensor<i1>) -> tensor<512x512xi1>
    %6 = stablehlo.select %4, %arg0, %5 : tensor<512x512xi1>, tensor<512x512xi1>
    return %6 : tensor<512x512xi1>
  }
  func.func private @_where(%arg0: tensor<1x4x512x512xi1>, %arg1: tensor<1x4x512x1x512xf32>, %arg2: tensor<f32>) -> (tensor<1x1x4x512x512xf32>, tensor<1x1x4x512x512xi1>) {
    %0 = stablehlo.broadcast_in_dim %arg2, dims = [] : (tensor<f32>) -> tensor<1x4x512x512xf32>
    %1 = stablehlo.broadcast_in_dim %arg0, dims = [1, 2, 3, 4] : (tensor<1x4x512x512xi1>) -> tensor<1x1x4x512x512xi1>
    %2 = stablehlo.broadcast_in_dim %0, dims = [1, 2, 3, 4] : (tensor<1x4x512x512xf32>) -> tensor<1x1x4x512x512xf32>
    %3 = stablehlo.transpose %arg1, dims = [3, 0, 1, 2, 4] : (tensor<1x4x512x1x512xf32>) -> tensor<1x1x4x512x512xf32>
    %4 = stablehlo.select %1, %3, %2 : tensor<1x1x4x512x512xi1>, tensor<1x1x4x512x512xf32>
    return %4, %1 : tensor<1x1x4x512x512xf32>, tensor<1x1x4x512x512xi1>
  }
  func.func private @_where_0(%arg0: tensor<1x1x4x512x512xi1>, %arg1: tensor<1x1x4x512x512xf32>) -> tensor<1x4x512x1x512xf32> {
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %0 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f32>) -> tensor<1x1x4x512x512xf32>
    %1 = stablehlo.select %arg0, %arg1, %0 : tensor<1x1x4x512x512xi1>, tensor<1x1x4x512x512xf32>
    %2 = stablehlo.transpose %1, dims = [1, 2, 3, 0, 4] : (tensor<1x1x4x512x512xf32>) -> tensor<1x4x512x1x512xf32>
    return %2 : tensor<1x4x512x1x512xf32>
  }
  func.func private @relu(%arg0: tensor<512x512xbf16>) -> tensor<512x512xbf16> {
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<bf16>
    %0 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<bf16>) -> tensor<512x512xbf16>
    %1 = stablehlo.maximum %arg0, %0 : tensor<512x512xbf16>
    return %1 : tensor<512x512xbf16>
  }
}
