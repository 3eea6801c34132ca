#include "models/published.h"

namespace parsimony {
namespace {

constexpr std::string_view table1 = "Table 1, MNIST", table2 = "Table 2",
                           table4 = "Table 4, 200 species", cub = "CUB-200-2011";

constexpr Published figures[] = {
    {"MNIST", "autoencoder", "baseline", table1, 2.69, 3.61},
    {"MNIST", "autoencoder", "sample", table1, 2.73, 3.50},
    {"CIFAR-10", "cifarnet", "baseline", table2, 94.87, 76.32},
    {"CIFAR-10", "cifarnet", "weight decay", table2, 95.34, 76.79},
    {"CIFAR-10", "cifarnet", "DeCov", table2, 88.78, 79.72},
    {"CIFAR-10", "cifarnet", "dropout", table2, 99.10, 77.45},
    {"CIFAR-10", "cifarnet", "sample", table2, 89.93, 81.05},
    {"CIFAR-10", "cifarnet", "spatial", table2, 90.50, 81.02},
    {"CIFAR-10", "cifarnet", "channel", table2, 89.26, 80.65},
    {"CIFAR-100", "cifarnet", "baseline", table2, 68.01, 46.21, 0.4122},
    {"CIFAR-100", "cifarnet", "weight decay", table2, 69.32, 46.93},
    {"CIFAR-100", "cifarnet", "DeCov", table2, 77.92, 40.34},
    {"CIFAR-100", "cifarnet", "dropout", table2, 60.77, 48.70},
    {"CIFAR-100", "cifarnet", "sample", table2, 63.60, 50.50, 0.4914},
    {"CIFAR-100", "cifarnet", "spatial", table2, 64.38, 50.18},
    {"CIFAR-100", "cifarnet", "channel", table2, 63.42, 49.80},
    {cub, "alexnet", "baseline", "Table 4, DeCAF, 200 species", std::nullopt, 58.75},
    {cub, "alexnet", "sample", table4, 100, 61.77},
    {cub, "alexnet", "spatial", table4, 100, 61.67},
    {cub, "alexnet", "channel", table4, 100, 61.49},
    {cub, "zero-shot", "authors protocol", "Table 5, 200 species", std::nullopt, 46.1}};

}  // namespace

std::string Published::caveat(std::int64_t steps, int test_images) const {
  if (model == "cifarnet" && steps != 60000) return "at 60,000 steps";
  if ((model == "alexnet" && steps != 3000) || (model == "autoencoder" && steps < 18000))
    return "on its full schedule";
  const int whole = model == "zero-shot" ? 2000 : dataset == cub ? 5794 : 10000;
  return test_images < whole ? "on all the data" : "";
}

const Published* find_published(std::string_view dataset, std::string_view model,
                                std::string_view method) {
  for (const Published& row : figures) {
    if (row.dataset == dataset && row.model == model && row.method == method) return &row;
  }
  return nullptr;
}

}  // namespace parsimony
