// Records when each kernel of a CUDA program ran, inside graphs too. timeline.py prints a step.
//
//   CUDA_INJECTION64_PATH=bin/timeline.so PARSIMONY_TIMELINE=kernels.tsv PROGRAM
#include <cupti.h>
#include <cxxabi.h>

#include <cstdlib>
#include <fstream>

namespace {

std::ofstream& timeline() {
  const char* path = std::getenv("PARSIMONY_TIMELINE");
  static std::ofstream file(path ? path : "kernels.tsv");
  return file;
}

void CUPTIAPI give_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* most_records) {
  *size = 8 << 20;
  *buffer = static_cast<std::uint8_t*>(std::aligned_alloc(8, *size));
  *most_records = 0;
}

void CUPTIAPI write_buffer(CUcontext, std::uint32_t, std::uint8_t* buffer, std::size_t,
                           std::size_t filled) {
  for (CUpti_Activity* record = nullptr;
       cuptiActivityGetNextRecord(buffer, filled, &record) == CUPTI_SUCCESS;) {
    const auto& kernel = *reinterpret_cast<CUpti_ActivityKernel9*>(record);
    char* const name = abi::__cxa_demangle(kernel.name, nullptr, nullptr, nullptr);
    timeline() << kernel.start << '\t' << kernel.end << '\t'
               << kernel.gridX * kernel.gridY * kernel.gridZ << '\t'
               << kernel.blockX * kernel.blockY * kernel.blockZ << '\t' << kernel.registersPerThread
               << '\t' << (name ? name : kernel.name) << '\n';
    std::free(name);
  }
  std::free(buffer);
  timeline().flush();
}

}  // namespace

extern "C" int InitializeInjection() {  // NOLINT(readability-identifier-naming): the driver's name
  timeline();                           // opened first, so that it is closed after the last flush
  cuptiActivityRegisterCallbacks(give_buffer, write_buffer);
  cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  std::atexit([] { cuptiActivityFlushAll(1); });
  return 1;
}
