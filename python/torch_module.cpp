// parsimony_torch._kernels. Arrays are addresses, which parsimony_torch/_ops.py has checked.
#include <nanobind/nanobind.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "kernels/gate/checker.h"
#include "python/bridge.h"

namespace parsimony {
namespace {

using Address = std::uintptr_t;
using RowSizes = std::array<int, 3>;

template <class T>
T* at(Address address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

Rows rows_from(const RowSizes& sizes) { return {sizes[0], sizes[1], sizes[2]}; }

// `gpu` is -1 for the CPU.
void borrow(Borrowed* place, int threads, int gpu, Address stream, bool tf32,
            const std::function<Address(std::size_t)>& lend) {
  new (place) Borrowed{
      {.threads = threads, .precision = tf32 ? Precision::tf32 : Precision::fp32, .gpu = gpu},
      gpu >= 0,
      at<void>(stream),
      [lend](std::size_t bytes) { return at<void>(lend(bytes)); }};
}

void run(const Borrowed& from, const ClusteringWork& work) {
  (from.on_gpu ? run_on_gpu : run_on_cpu)(from, work);
}

// With alpha 0 it only assigns.
template <class T>
void update(const Borrowed& from, RowSizes sizes, int k, Address x, Address centers, float alpha,
            Address assignments, Address counts, Address hits) {
  const Rows rows = rows_from(sizes);
  ClusteringWork work{AssignOf<T>{rows, k, at<T>(x), at<float>(centers), at<int>(assignments)}};
  if (alpha > 0)
    work.emplace_back(UpdateCentersOf<T>{rows,
                                         k,
                                         at<T>(x),
                                         at<int>(assignments),
                                         {alpha},
                                         at<float>(centers),
                                         at<int>(counts),
                                         at<Index>(hits)});
  run(from, work);
}

template <class T>
void penalty(const Borrowed& from, RowSizes sizes, int k, Address x, Address centers,
             Address assignments, float scale, Address value, Address gradient) {
  run(from,
      {ClusterPenaltyOf<T>{rows_from(sizes), at<T>(x), at<float>(centers), at<int>(assignments),
                           scale, at<float>(value), at<T>(gradient), Write::overwrite, k}});
}

void seed(const Borrowed& from, RowSizes sizes, Address x, const std::vector<bool>& replace,
          std::uint64_t key, Address centers) {
  run(from, {SeedCenters{rows_from(sizes), at<float>(x), replace, Random{key}.fork(0),
                         at<float>(centers)}});
}

}  // namespace
}  // namespace parsimony

NB_MODULE(_kernels, module) {  // NOLINT
  using namespace parsimony;
  const nanobind::call_guard<nanobind::gil_scoped_release> unlocked;
  module.attr("max_elements") = max_tensor_elements;
  module.def("serve_checks", serve_borrowed_checks);
  module.def("set_checker_command",
             [](const std::vector<std::string>& words) { checker_command() = words; });
  nanobind::class_<Borrowed>(module, "Borrowed")
      .def("__init__", borrow)
      .def("update", update<float>, unlocked)
      .def("update_bf16", update<Bf16>, unlocked)
      .def("penalty", penalty<float>, unlocked)
      .def("penalty_bf16", penalty<Bf16>, unlocked)
      .def("seed", seed, unlocked);
}
