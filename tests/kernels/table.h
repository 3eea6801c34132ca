// A table of operations on made-up operands, and the checks that every row gets.
#pragma once

#include <cstring>
#include <set>

#include "tests/cases/cases.h"
#include "tests/support.h"

namespace parsimony {

inline AnyOperation as_any(AnyOperation operation) { return operation; }
inline AnyOperation as_any(const Operation& operation) {
  return std::visit([](const auto& op) { return AnyOperation::of(op); }, operation);
}
template <class Op>
AnyOperation as_any(const Op& op) {
  return AnyOperation::of(op);
}

struct Row {
  std::string name;
  std::function<AnyOperation(Operands&)> make;
  bool has_products;  // so that TF32 changes it

  template <class Make>
  Row(std::string name, Make make, bool has_products = false)
      : name(std::move(name)),
        make([make](Operands& o) { return as_any(make(o)); }),
        has_products(has_products) {}
};
using Table = std::vector<Row>;

inline void check_table(const Table& table, const BackendOptions& options, int shift) {
  for (const Row& row : table) {
    if (options.precision == Precision::tf32 && !row.has_products) continue;
    Device oracle(open_reference_backend()), device = test_device(options);
    Operands expected(oracle), actual(device, shift);
    const AnyOperation operation = row.make(actual);
    oracle.run(row.make(expected));
    device.run(operation);
    INFO(operation.name << ": " << row.name << ", " << device.backend().description() << ", shift "
                        << shift);
    CHECK(actual.difference_from(expected, tolerance_of(options.precision)) == "");
  }
}

// Runs the reference twice, the second time with every byte that it does not declare spoiled.
// Returns "a read", "a write", or nothing.
inline std::string undeclared_access(const Row& row) {
  std::vector<std::byte> written[2];
  for (const bool spoiled : {false, true}) {
    Device device(open_reference_backend());
    Operands operands(device);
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
