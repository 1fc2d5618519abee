// For ever: adds an item to the total, and hands the total out.
func.func @main() {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %start = stablehlo.create_token : !stablehlo.token
  %end:2 = stablehlo.while(%total = %zero, %token = %start) : tensor<f32>, !stablehlo.token
  cond {
    %always = stablehlo.constant dense<true> : tensor<i1>
    stablehlo.return %always : tensor<i1>
  } do {
    %item, %taken = "stablehlo.infeed"(%token) : (!stablehlo.token) -> (tensor<f32>, !stablehlo.token)
    %sum = stablehlo.add %total, %item : tensor<f32>
    %given = "stablehlo.outfeed"(%sum, %taken) : (tensor<f32>, !stablehlo.token) -> !stablehlo.token
    stablehlo.return %sum, %given : tensor<f32>, !stablehlo.token
  }
  return
}
