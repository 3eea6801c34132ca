// On a GPU these also show that the emulator reads the PTX manual correctly.
#include <numeric>

#include "tests/kernels/ptx_probes.h"
#include "tests/support.h"

namespace parsimony {

namespace {

std::vector<float> integers(int count) {
  std::vector<float> values(count);
  for (int i = 0; i < count; ++i)
    values[i] = static_cast<float>(Random{1}.below(count + i, 19) - 9);
  return values;
}

}  // namespace

TEST_CASE("wgmma has the documented descriptors, swizzle and fragment layout", "[wgmma]") {
  Device device = unchecked_gpu();
  std::vector<float> a = integers(128 * 32), b = integers(64 * 32), c(128 * 64);
  const Buffer<float> on_a(device, a), on_b(device, b), on_c(device, c);
  if (!cuda::probe_wgmma(device.backend(), on_a.data(), on_b.data(), on_c.data(),
                         GENERATE(false, true)))
    return skip("this card has no wgmma");
  reference::run(Matmul{.rows = 128,
                        .columns = 64,
                        .depth = 32,
                        .a = a.data(),
                        .b = b.data(),
                        .b_transposed = true,
                        .c = c.data()});
  CHECK(on_c.download() == c);
}

TEST_CASE("cp.async copies, or fills with zeros", "[ptx]") {
  Device device = unchecked_gpu();
  std::vector<float> values(128);
  std::iota(values.begin(), values.end(), 1);
  const Buffer<float> from(device, values), to(device, 128);
  cuda::probe_copy(device.backend(), GENERATE(true, false), from.data(), to.data());
  std::fill_n(values.begin() + 4, 4, 0);
  CHECK(to.download() == values);
}

TEST_CASE("cvt.rna.tf32 rounds to 11 bits, ties away from zero", "[ptx]") {
  Device device = unchecked_gpu();
  std::vector<float> values = {1 + 0x1p-10F, 1 + 0x1p-11F, -1 - 0x1p-11F,
                               1 + 0x1p-12F, INFINITY,     NAN};
  values.resize(32);
  const Buffer<float> buffer(device, values);
  cuda::probe_rounding(device.backend(), buffer.data());
  CHECK(buffer.download(0, 5) ==
        std::vector<float>{1 + 0x1p-10F, 1 + 0x1p-10F, -1 - 0x1p-10F, 1, INFINITY});
  CHECK(std::isnan(buffer.download()[5]));
}

TEST_CASE("mma.sync has the documented fragment layout", "[ptx]") {
  Device device = unchecked_gpu();
  std::vector<float> a = integers(128), b = integers(64), c = a;
  const Buffer<float> on_a(device, a), on_b(device, b), on_c(device, c);
  cuda::probe_mma(device.backend(), on_a.data(), on_b.data(), on_c.data());
  reference::run(Matmul{.rows = 16,
                        .columns = 8,
                        .depth = 8,
                        .a = a.data(),
                        .b = b.data(),
                        .c = c.data(),
                        .write = Write::accumulate});
  CHECK(on_c.download() == c);
}

}  // namespace parsimony
