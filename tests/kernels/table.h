// A table of operations on made-up operands, and the checks that every row gets.
#pragma once

#include <cstring>
#include <set>

#include "kernels/trials/trial.h"
#include "tests/cases/cases.h"
#include "tests/support.h"

namespace parsimony {

struct Row {
  std::string name;
  Case make;
  bool has_products = false;  // so that TF32 changes it
  bool only_chosen = false;
  bool rounds_inside = false;  // a result of one product is a factor of the next
};
using Table = std::vector<Row>;

struct Coverage {
  std::map<std::string, bool> reached;  // by operation and candidate

  std::string unreached() const {
    std::string names;
    for (const auto& [name, was_run] : reached) names += was_run ? "" : name + "; ";
    return names;
  }
};

// The emulator is slow, so its runs in further orders, and under sanitizers, take a part of the
// rows.
inline int rows_apart() {
  return std::max(std::atoi(environment("PARSIMONY_TEST_EVERY").c_str()), 1);
}

// Runs each row with every candidate that applies.
inline void check_table(const Table& table, const BackendOptions& options, int shift,
                        Coverage* coverage = nullptr) {
  Coverage unused;
  auto& reached = (coverage ? *coverage : unused).reached;
  for (const Row& row : table) {
    if ((&row - table.data()) % rows_apart() != 0) continue;
    if (options.precision == Precision::tf32 && !row.has_products) continue;
    const bool in_bf16 = options.precision == Precision::bf16;
    if (in_bf16 && !row.make.is_typed()) continue;
    Device oracle(open_reference_backend()), device = test_device(options);
    Operands expected(oracle, device), sample(device, shift);
    oracle.run(row.make(expected));
    const AnyOperation like = row.make(sample);
    const std::string prefix = like.name + std::string(in_bf16 ? " in bf16 " : " ");
    for (const CandidateList::Entry& entry : device.backend().list_candidates(like).list)
      reached.emplace(prefix + entry.name, false);
    for (const std::string& candidate :
         row.only_chosen ? std::vector{chosen_for(device, like)} : candidates_of(device, like)) {
      Operands actual(device, shift);
      const AnyOperation operation = row.make(actual);
      const Forcing forcing(device, operation, candidate);
      device.run(operation);
      reached[prefix + candidate] = true;
      INFO(prefix << candidate << ": " << row.name << ", " << device.backend().description()
                  << ", shift " << shift);
      CHECK(actual.difference_from(expected, in_bf16 ? tolerance_in_bf16(candidate) +
                                                           (row.rounds_inside ? Bf16::spacing : 0)
                                                     : tolerance_of(options.precision)) == "");
    }
  }
}

// What the gate would find of the device's chosen kernel, or, if that is not `run`, of one that
// writes nothing: its error over its tolerance.
inline double error_on_trial(Device& device, const Row& row, bool run) {
  Backend& backend = device.backend();
  Operands operands(device);
  const AnyOperation like = row.make(operands);
  REQUIRE(like.reflection->is_movable(like));
  // As the checker gets it.
  const AnyOperation sent = like.reflection->from_bytes(like.reflection->to_bytes(like));
  Trial trial(sent, std::min(backend.precision(), Precision::tf32));
  const Buffer<std::byte> memory(device, trial.start());
  if (run) device.run(trial.at(memory.data()));
  return trial.error_of(memory.download().data()) / trial.tolerance(chosen_for(device, like));
}

// Runs the reference twice, the second time with every byte that it does not declare spoiled.
// Returns "a read", "a write", or nothing.
inline std::string undeclared_access(const Row& row, Precision precision = Precision::fp32) {
  const Device like(DeviceChoice::cpu, {.precision = precision});
  std::vector<std::byte> written[2];
  for (const bool spoiled : {false, true}) {
    Device device(open_reference_backend());
    Operands operands(device, like);
    const AnyOperation operation = row.make(operands);
    // Calls visit(bytes) for each stretch of the operands that is outside the access.
    const auto outside = [&](bool of_writes, const auto& visit) {
      auto declared = operation.access.bytes();
      std::erase_if(declared,
                    [&](const Access::Bytes& bytes) { return of_writes && !bytes.written; });
      std::ranges::sort(declared, {}, &Access::Bytes::begin);
      for (const std::span<std::byte> array : operands.arrays()) {
        const auto start = reinterpret_cast<std::uintptr_t>(array.data());
        std::size_t at = 0;
        for (const Access::Bytes& bytes : declared) {
          if (bytes.end <= start + at || bytes.begin >= start + array.size()) continue;
          if (bytes.begin > start + at) visit(array.subspan(at, bytes.begin - start - at));
          at = std::min(bytes.end - start, array.size());
        }
        visit(array.subspan(at));
      }
    };
    const auto unwritten = [&] {
      std::string all;
      outside(true, [&](std::span<std::byte> part) {
        all.append(reinterpret_cast<char*>(part.data()), part.size());
      });
      return all;
    };
    if (spoiled)
      outside(false, [](std::span<std::byte> part) { std::memset(part.data(), 1, part.size()); });
    const std::string before = unwritten();
    device.run(operation);
    if (unwritten() != before) return "a write";
    outside(true, [](std::span<std::byte> part) { std::memset(part.data(), 0, part.size()); });
    for (const std::span<std::byte> array : operands.arrays())
      written[spoiled].insert(written[spoiled].end(), array.begin(), array.end());
  }
  return std::memcmp(written[0].data(), written[1].data(), written[0].size()) == 0 ? "" : "a read";
}

}  // namespace parsimony
