// bfloat16: the upper half of a float32, so the same range with 8 significant bits.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

// Marks arithmetic that host code and CUDA kernels share.
#ifdef __CUDACC__
#define PARSIMONY_HD __host__ __device__
#else
#define PARSIMONY_HD
#endif

namespace parsimony {

// Only for storage: arithmetic on it is float32's. Kernels also move pairs of them as words.
struct [[gnu::may_alias]] Bf16 {
  std::uint16_t bits;

  Bf16() = default;
  // The nearest, and of two the even one.
  PARSIMONY_HD explicit Bf16(float value) {
    std::uint32_t word = 0;
    memcpy(&word, &value, sizeof word);
    const bool is_nan = (word & 0x7FFFFFFF) > 0x7F800000;
    bits = static_cast<std::uint16_t>(is_nan ? 0x7FC0 : (word + 0x7FFF + (word >> 16 & 1)) >> 16);
  }
  PARSIMONY_HD operator float() const {
    const std::uint32_t word = std::uint32_t{bits} << 16;
    float value = 0;
    memcpy(&value, &word, sizeof value);
    return value;
  }

  // Neighbouring values are at most this far apart, relative to either.
  static constexpr double spacing = 0x1p-7;
};

// How an activation and its gradient are stored.
enum class Element { fp32, bf16 };

template <class T>
inline constexpr bool is_bf16 = std::is_same_v<std::remove_const_t<T>, Bf16>;
template <class T>
inline constexpr Element element_of = is_bf16<T> ? Element::bf16 : Element::fp32;

}  // namespace parsimony
