// The hidden files in a folder of groups, and the migration that gives them to a folder that has
// none.
#pragma once

#include "datasets/dataset.h"

namespace parsimony {

// JSON: the page's id, and a hash of each table as it was written. `earlier` says which images a
// page that knew only their paths was about, so that today's can find what was typed on it.
inline constexpr const char* page_notes_file = ".page.json";

// The files have their hashes, and are under `folder`.
void write_fingerprints(const std::filesystem::path& out, const std::filesystem::path& folder,
                        const std::vector<ImageFile>& files);

// The images are those in the folder that the page names. If that is gone, they have moved to
// `folder`.
void migrate_groups(const std::filesystem::path& out, std::filesystem::path folder);

}  // namespace parsimony
