// The readers behind read_dataset, and their parsers, which take a file's bytes.
#pragma once

#include <string_view>

#include "datasets/dataset.h"

namespace parsimony {

// IDX, CIFAR or CUB files, in the folder or up to two levels below it.
bool holds_published_set(const std::filesystem::path& folder);

bool holds_idx(const std::filesystem::path& folder);
Dataset read_idx(const std::filesystem::path& folder, const ReadOptions& options);
// Pixels without labels, and the labels that go with them.
Images parse_idx_images(std::string_view bytes);
std::vector<int> parse_idx_labels(std::string_view bytes);

bool holds_cifar(const std::filesystem::path& folder);
Dataset read_cifar(const std::filesystem::path& folder, const ReadOptions& options);
// `classes` is 10 or 100. Both append to `images`.
void parse_cifar_binary(std::string_view bytes, int classes, Images& images);
void parse_cifar_pickle(std::string_view bytes, int classes, Images& images);

Dataset read_class_folders(const std::filesystem::path& folder, const ReadOptions& options);

}  // namespace parsimony
