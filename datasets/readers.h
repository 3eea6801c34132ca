// The functions that read a folder and a file, for today's runs and for stored ones.
#pragma once

#include "datasets/decode/picture.h"
#include "datasets/folder_layout.h"

namespace parsimony {

struct Readers {
  FolderLayout (*layout)(const std::filesystem::path& folder) = find_layout;
  Picture (*decode)(std::string_view bytes, int channels, int bit_depth) = decode_picture;
  bool can_stream = true;
};

// In compat/, which has those of the earlier revisions.
Readers readers_of(const Decoding& decoding);
// The files whose pixels those get wrong.
std::vector<std::filesystem::path> misread_files(const Images& images);

// The part of a file that its box holds. An error names the file.
Picture picture_of(const ImageFile& file, int channels, const Decoding& decoding);

}  // namespace parsimony
