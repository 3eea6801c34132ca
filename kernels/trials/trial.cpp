#include "kernels/trials/trial.h"

namespace parsimony {
namespace {

using Type = Access::Type;

struct Largest {
  double difference = 0, magnitude = 0;
};

template <class T>
Largest largest_in(const T* actual, const T* expected, cpu::Range range) {
  using Number = std::conditional_t<is_bf16<T>, float, T>;
  Number difference = 0, magnitude = 0, sum = 0;
#pragma omp simd reduction(max : difference, magnitude) reduction(+ : sum)
  for (Index i = range.begin; i < range.end; ++i) {
    const Number right = expected[i], off = std::abs(Number{actual[i]} - right);
    difference = off > difference ? off : difference;
    magnitude = std::abs(right) > magnitude ? std::abs(right) : magnitude;
    sum += off;  // a maximum would lose a NaN
  }
  return {std::isfinite(sum) ? difference : INFINITY, magnitude};
}

template <class T>
double relative_error(cpu::Context& context, const void* actual, const void* expected,
                      Index bytes) {
  const Index count = bytes / sizeof(T);
  std::vector<Largest> parts(ceil_div(count, cpu::stream_grain));
  context.parallel_ranges(count, cpu::stream_grain, [&](cpu::Range range) {
    parts[range.begin / cpu::stream_grain] =
        largest_in(static_cast<const T*>(actual), static_cast<const T*>(expected), range);
  });
  // A few sums may all cancel by chance, and their errors are then those of their terms.
  Largest all{0, count < 16 ? 1 : 1e-30};
  for (const Largest& part : parts)
    all = {std::max(all.difference, part.difference), std::max(all.magnitude, part.magnitude)};
  return all.difference / all.magnitude;
}

// Drawing every value of a large array would take longer than most operations.
template <class T, class Value>
void repeat(std::span<std::byte> array, const Value& value_at) {
  constexpr std::size_t period = 65521;  // a prime, so that no wrong index is likely to hide
  T* const values = reinterpret_cast<T*>(array.data());
  const std::size_t count = array.size() / sizeof(T);
  for (std::size_t i = 0; i < std::min(period, count); ++i) values[i] = T(value_at(i));
  for (std::size_t at = period; at < count; at += period)
    std::copy_n(values, std::min(period, count - at), values + at);
}

}  // namespace

void place(Trial& trial, const Access& access) { trial.place(access); }

Trial::Trial(const AnyOperation& like, Precision precision) : precision_(precision) {
  operation_ = like.reflection->on_trial(like, *this);
}

void Trial::place(const Access& access) {
  in_bf16_ = std::ranges::count(access.bytes(), Type::bf16, &Access::Bytes::type) > 0;
  block_.emplace(access);
  relocate(access, [&](std::uintptr_t address) { return block_->copy_of(address); });
  for (Access::Bytes array : access.bytes()) {
    const std::size_t offset = block_->copy_of(array.begin) - block_->bytes().data();
    array.end = offset + (array.end - array.begin);
    array.begin = offset;
    fill(arrays_.emplace_back(array));
  }
}

// Tensor cores get factors that they hold exactly, so they are judged as strictly as the rest. In
// fp32 the factors have all their bits, which finds a kernel that multiplies in TF32.
void Trial::fill(const Access::Bytes& array) {
  const std::span<std::byte> bytes = block_->bytes().subspan(array.begin, array.end - array.begin);
  const Random seed = next_seed();
  const auto coarse = [&](Index i) { return noise(seed, i); };
  const auto fine = [&](Index i) { return std::sqrt(12) * (seed.uniform(i) - 0.5); };
  if (array.type == Type::bf16) return repeat<Bf16>(bytes, coarse);
  if (array.type == Type::fp64) return repeat<double>(bytes, fine);
  if (array.type == Type::fp32) {
    return precision_ == Precision::fp32 && !in_bf16_ ? repeat<float>(bytes, fine)
                                                      : repeat<float>(bytes, coarse);
  }
  if (array.type == Type::byte)
    return repeat<std::uint8_t>(bytes, [&](Index i) { return seed.bits(i); });
  if (array.type == Type::int64) return repeat<Index>(bytes, [](Index) { return 5; });
  // An index of 0 is in range, and a result that stays as it was should show.
  std::ranges::fill(bytes, std::byte{array.written ? std::uint8_t{1} : std::uint8_t{0}});
}

Index Trial::bytes_of(const void* array) const {
  const auto found = std::ranges::find(
      arrays_, array,
      [&](const Access::Bytes& one) -> const void* { return start().data() + one.begin; });
  return found == arrays_.end() ? 0 : static_cast<Index>(found->end - found->begin);
}

AnyOperation Trial::at(void* memory) const {
  return operation_.reflection->moved(operation_, [&](std::uintptr_t address) {
    return static_cast<std::byte*>(memory) +
           (address - reinterpret_cast<std::uintptr_t>(start().data()));
  });
}

void Trial::compute_expected() {
  if (expected_) return;
  expected_ = block_;
  const AnyOperation on_copy = at(expected_->bytes().data());
  if (on_copy.cpu_candidates) {
    const CandidateList choices = on_copy.cpu_candidates(context_);
    choices.run(choices.list.size() - 1);
  } else {
    on_copy.cpu(context_);
  }
  expected_answer_ = answer();
}

double Trial::error_in(std::size_t begin, std::size_t end, Type type, const std::byte* results) {
  const std::byte *const actual = results + begin, *const right = &expected_->bytes()[begin];
  const auto bytes = static_cast<Index>(end - begin);
  if (type == Type::fp32) return relative_error<float>(context_, actual, right, bytes);
  if (type == Type::fp64) return relative_error<double>(context_, actual, right, bytes);
  // A bfloat16 result may have been rounded twice, and that much is not counted.
  if (type == Type::bf16)
    return std::max(relative_error<Bf16>(context_, actual, right, bytes) - 2 * Bf16::spacing, 0.0);
  return std::memcmp(actual, right, bytes) == 0 ? 0 : INFINITY;
}

double Trial::error_of(const std::byte* results) {
  const Index given = answer();
  compute_expected();
  double largest = given == expected_answer_ ? 0 : INFINITY;
  const auto judge = [&](std::size_t begin, std::size_t end, Type type) {
    if (begin < end) largest = std::max(largest, error_in(begin, end, type, results));
  };
  std::vector<Access::Bytes> written;
  std::ranges::copy_if(arrays_, std::back_inserter(written), &Access::Bytes::written);
  std::ranges::sort(written, {}, &Access::Bytes::begin);
  const std::size_t cut =
      second_part ? static_cast<const std::byte*>(second_part) - start().data() : 0;
  std::size_t judged = 0;
  for (const Access::Bytes& array : written) {
    judge(judged, array.begin, Type::other);
    const std::size_t middle = std::clamp<std::size_t>(cut, array.begin, array.end);
    judge(array.begin, middle, array.type);
    judge(middle, array.end, array.type);
    judged = std::max<std::size_t>(judged, array.end);
  }
  judge(judged, result_bytes(), Type::other);
  return largest;
}

// A library may round a transformed operand, or a partial sum.
double Trial::tolerance(const std::string& candidate) const {
  if (!rounds_inside && !is_from_library(candidate)) return least_tolerance;
  return in_bf16_ ? 2 * Bf16::spacing : precision_ == Precision::fp32 ? least_tolerance : 5e-3;
}

}  // namespace parsimony
