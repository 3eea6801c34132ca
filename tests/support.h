// What the tests share.
#pragma once

#include <cstdlib>
#include <filesystem>

#include "engine/device.h"
#include "engine/error.h"
#include "tests/cases/operands.h"
#include "tests/catch.h"

namespace parsimony {

inline std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

inline bool testing_cuda() { return environment("PARSIMONY_TEST_DEVICE") == "cuda"; }

// Makes the whole run report skipped, so such a test needs a tag and a CTest entry of its own.
inline std::string reason_for_skipping;
inline void skip(const char* reason) { reason_for_skipping = reason; }

// Behind the gate a wrong kernel would be replaced, and its test would pass.
inline Device unchecked_gpu(BackendOptions options = {}) {
  options.checked = false;
  return Device(DeviceChoice::cuda, options);
}

// The device that this run of the tests is about.
inline Device test_device(const BackendOptions& options = {.precision = Precision::fp32}) {
  return testing_cuda() ? unchecked_gpu(options) : Device(DeviceChoice::cpu, options);
}

inline std::vector<Precision> test_precisions() {
  return testing_cuda() ? std::vector{Precision::fp32, Precision::tf32}
                        : std::vector{Precision::fp32};
}

inline bool tests_bf16() {
  try {
    return test_device({.precision = Precision::bf16}).backend().precision() == Precision::bf16;
  } catch (const Error&) {
    return false;
  }
}

// The message that `work` throws, or "no error".
template <class Work>
std::string error_of(const Work& work) {
  try {
    work();
  } catch (const std::exception& error) {
    return error.what();
  }
  return "no error";
}

#define CHECK_ERROR(expression, part)                                  \
  do {                                                                 \
    const std::string message = error_of([&] { (void)(expression); }); \
    CAPTURE(message);                                                  \
    CHECK(message.find(part) != std::string::npos);                    \
  } while (false)

inline std::filesystem::path test_data(const char* name) {
  return std::filesystem::path(PARSIMONY_TEST_DATA) / name;
}

}  // namespace parsimony
