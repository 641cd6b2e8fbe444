#include "backends/aten.h"

#include "backends/tensor_math.h"

namespace fracopt::detail {

void step_with_aten(Kind kind, const at::Tensor& weights, const at::Tensor& gradients,
                    std::span<const at::Tensor> buffers, const at::Tensor& residual,
                    const PackedScalars& scalars) {
  kind.visit([&]<class Rule, class Format>(Rule, Format) {
    using T = typename Format::Scalar;
    auto element = element_with<T>(buffers);
    element.weight = weights.to(c10::CppTypeToScalarType<T>::value);
    element.gradient = gradients.to(c10::CppTypeToScalarType<T>::value);
    if constexpr (kUsesResidual<Rule, Format>) element.residual.words = residual.to(at::kInt);

    step_element<Rule, Format>(element, unpack<Rule, T>(scalars));

    for (int b = 0; b < kBuffersOf<Rule>; ++b) buffers[b].copy_(element.buffers[b]);
    if constexpr (kUsesResidual<Rule, Format>) residual.copy_(element.residual.words);
    if constexpr (kMovesWeights<Rule>) weights.copy_(element.weight);
  });
}

}  // namespace fracopt::detail
