// What the parts of parsimony._core share. parsimony/_core.pyi lists what they define.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "engine/clustering/points.h"
#include "python/core/watch.h"
#include "workflows/settings/flags.h"

namespace parsimony {

namespace nb = nanobind;

// Settings as they would be typed: {"image-size": "224"}. A value may be a file's name, which need
// not be UTF-8, so all of them come as paths.
using TypedFlags = std::map<std::string, std::filesystem::path>;

inline Assignments assignments_of(const TypedFlags& flags) {
  Assignments given;
  for (const auto& [name, value] : flags) given.push_back({name, value});
  return given;
}

inline Settings settings_of(const TypedFlags& flags) {
  return with_assignments({}, assignments_of(flags));
}

// NumPy takes the vector's memory over.
template <class T>
nb::object to_array(std::vector<T> values, std::initializer_list<std::size_t> shape) {
  auto* const held = new std::vector<T>(std::move(values));
  const nb::capsule owner(held,
                          [](void* old) noexcept { delete static_cast<std::vector<T>*>(old); });
  return nb::cast(nb::ndarray<nb::numpy, T>(held->data(), shape, owner));
}

template <class T>
nb::object to_array(std::vector<T> values) {
  const std::size_t count = values.size();
  return to_array(std::move(values), {count});
}

inline nb::object to_array(Points points) {
  const std::size_t count = points.count(), dim = points.dim;
  return to_array(std::move(points.values), {count, dim});
}

void bind_rows(nb::module_& module);
void bind_jobs(nb::module_& module);

}  // namespace parsimony
