// Library calls in a loop and a branch, a constant, and a donated argument.
func.func @main(%x: tensor<160x160xf32> {tf.aliasing_output = 0 : i32}, %turns: tensor<i32>)
    -> (tensor<160x160xf32>, tensor<160x81xcomplex<f32>>, tensor<4xf32>) {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %loop:2 = stablehlo.while(%turn = %zero, %power = %x) : tensor<i32>, tensor<160x160xf32>
  cond {
    %more = stablehlo.compare LT, %turn, %turns : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %factor = stablehlo.cholesky %power, lower = true : tensor<160x160xf32>
    %solved = "stablehlo.triangular_solve"(%factor, %power) {left_side = true, lower = true,
        unit_diagonal = false, transpose_a = #stablehlo<transpose NO_TRANSPOSE>}
        : (tensor<160x160xf32>, tensor<160x160xf32>) -> tensor<160x160xf32>
    %product = stablehlo.dot_general %solved, %solved, contracting_dims = [1] x [1], precision = [HIGHEST, HIGHEST]
        : (tensor<160x160xf32>, tensor<160x160xf32>) -> tensor<160x160xf32>
    %next = stablehlo.add %turn, %one : tensor<i32>
    stablehlo.return %next, %product : tensor<i32>, tensor<160x160xf32>
  }
  %spectrum = "stablehlo.case"(%turns) ({
    %nothing = stablehlo.constant dense<(0.0, 0.0)> : tensor<160x81xcomplex<f32>>
    stablehlo.return %nothing : tensor<160x81xcomplex<f32>>
  }, {
    %rows = stablehlo.fft %loop#1, type = RFFT, length = [160] : (tensor<160x160xf32>) -> tensor<160x81xcomplex<f32>>
    stablehlo.return %rows : tensor<160x81xcomplex<f32>>
  }) : (tensor<i32>) -> tensor<160x81xcomplex<f32>>
  %table = stablehlo.constant dense<[2.0, 3.0, 5.0, 7.0]> : tensor<4xf32>
  return %loop#1, %spectrum, %table : tensor<160x160xf32>, tensor<160x81xcomplex<f32>>, tensor<4xf32>
}
