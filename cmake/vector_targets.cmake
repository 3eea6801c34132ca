# The kernels keep vectors in arrays, which rules out SVE and RVV. The other targets left out would
# add build time and no speed.
set(parsimony_vector_targets
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV)")
