#include "kernels/dense.h"

#include "kernels/reference/store.h"

namespace parsimony::reference {

void run(const Matmul& op) {
  for (Index i = 0; i < op.rows; ++i) {
    for (Index j = 0; j < op.columns; ++j) {
      double sum = op.bias ? op.bias[j] : 0;
      for (Index k = 0; k < op.depth; ++k) {
        const double a = op.a[op.a_transposed ? k * op.rows + i : i * op.depth + k];
        const double b = op.b[op.b_transposed ? j * op.depth + k : k * op.columns + j];
        sum += a * b;
      }
      store(sum, op.c[i * op.columns + j], op.write);
    }
  }
  if (op.a_sums) run(ColumnSum{op.depth, op.rows, op.a, op.a_sums, op.write});
}

template <class T>
static void compute(const ColumnSumOf<T>& op) {
  std::vector<double> sums(op.columns);
  for (Index i = 0; i < Index{op.rows} * op.columns; ++i) sums[i % op.columns] += op.x[i];
  store(sums, op.sums, op.write);
}
PARSIMONY_REFERENCE(ColumnSum, compute)

void run(const ScaleRows& op) {
  for (Index at = 0; at < Index{op.rows} * op.columns; ++at)
    store(double{op.scale} * op.factors[at / op.columns] * op.x[at], op.y[at], op.write);
}

void run(const Transpose& op) {
  for (Index n = 0; n < op.count; ++n) {
    for (Index i = 0; i < op.rows; ++i) {
      for (Index j = 0; j < op.columns; ++j)
        store(op.x[(n * op.rows + i) * op.columns + j], op.y[(n * op.columns + j) * op.rows + i],
              op.write);
    }
  }
}

}  // namespace parsimony::reference
