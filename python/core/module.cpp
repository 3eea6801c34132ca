// parsimony._core: the watch on a job, and the exceptions.
#include <cstring>

#include "kernels/gate/checker.h"
#include "python/core/bindings.h"

namespace parsimony {
namespace {

void raise_in_python(const std::exception_ptr& thrown, void* our_error) {
  const auto raise = [](void* type, const std::exception& error) {
    PyErr_SetString(static_cast<PyObject*>(type), printable(error.what()).c_str());
  };
  try {
    std::rethrow_exception(thrown);
  } catch (const UsageError& error) {
    raise(PyExc_ValueError, error);
  } catch (const std::filesystem::filesystem_error& error) {
    errno = error.code().value();
    PyErr_SetFromErrnoWithFilename(PyExc_OSError, error.path1().c_str());
  } catch (const std::runtime_error& error) {
    raise(our_error, error);
  }
}

nb::tuple collect_news(Watch& watch) {
  auto [notes, now] = watch.collect();
  for (std::string& line : notes) line = printable(line);
  if (!now) return nb::make_tuple(notes, nb::none());
  return nb::make_tuple(notes, nb::make_tuple(printable(now->stage), now->done, now->total,
                                              printable(now->status), now->ended));
}

}  // namespace
}  // namespace parsimony

NB_MODULE(_core, module) {  // NOLINT
  using namespace parsimony;
  module.attr("version") = PARSIMONY_VERSION;
  PyObject* const error = PyErr_NewExceptionWithDoc(
      "parsimony.Error", "A job has failed on the way.", PyExc_RuntimeError, nullptr);
  module.attr("Error") = nb::handle(error);
  nb::register_exception_translator(raise_in_python, error);
  module.def("set_checker", [](const std::filesystem::path& executable) {
    checker_command() = {executable, "--parsimony-checker"};
  });
  nb::class_<Watch>(module, "Watch")
      .def(nb::init())
      .def("collect", collect_news)
      .def("stop", &Watch::stop);
  bind_rows(module);
  bind_jobs(module);
}
