#include "datasets/files/input.h"

#include <glib.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <memory>
#include <optional>

namespace parsimony {
namespace fs = std::filesystem;

std::string read_start(const fs::path& path, std::size_t bytes) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rb"), gzclose);
  if (!file) fail("cannot be opened: {}", std::strerror(errno));
  if (!fs::is_regular_file(path)) fail("is not a file");
  std::string contents;
  contents.reserve(std::min<std::size_t>(bytes, fs::file_size(path)));
  std::vector<char> chunk(std::min<std::size_t>(bytes, 1 << 18));
  while (contents.size() < bytes) {
    const int got =
        gzread(file.get(), chunk.data(), std::min(chunk.size(), bytes - contents.size()));
    int status = Z_OK;
    gzerror(file.get(), &status);
    if (status == Z_BUF_ERROR) fail("is cut off: its gzip stream ends early");
    if (status == Z_ERRNO) fail("cannot be read: {}", std::strerror(errno));
    if (status != Z_OK) fail("is damaged: its gzip stream is not valid");
    if (got <= 0) break;
    contents.append(chunk.data(), got);
  }
  return contents;
}

std::string read_whole(const fs::path& path, std::size_t limit) {
  if (fs::is_regular_file(path) && fs::file_size(path) > limit)
    fail("has {} bytes, and the limit is {}", fs::file_size(path), limit);
  std::string contents = read_start(path, limit + 1);
  if (contents.size() > limit) fail("unzips to more than the limit of {} bytes", limit);
  return contents;
}

void refuse_web_page(std::string_view bytes) {
  std::string start(bytes.substr(0, 256));
  std::ranges::transform(start, start.begin(), [](unsigned char c) { return std::tolower(c); });
  for (const char* tag : {"<!doctype html", "<html", "<?xml"}) {
    if (start.find(tag) != std::string::npos)
      fail("is an HTML page, not data: the download failed, so fetch it again");
  }
}

static std::string taken_from_glib(char* text) {
  return std::unique_ptr<char, void (*)(void*)>(text, g_free).get();
}

static std::optional<std::string> converted(std::string_view bytes, const char* encoding) {
  gsize size = 0;
  char* const text =
      g_convert(bytes.data(), std::ssize(bytes), "UTF-8", encoding, nullptr, &size, nullptr);
  if (!text) return std::nullopt;
  std::string whole = taken_from_glib(text);
  return whole.size() == size ? std::optional(std::move(whole))
                              : std::nullopt;  // no text has a zero
}

static bool is_utf8(std::string_view bytes) {
  return g_utf8_validate_len(bytes.data(), bytes.size(), nullptr) != 0;
}

std::string decode_text(std::string_view bytes, const std::string& encoding) {
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.remove_prefix(3);
  if (is_utf8(bytes)) return std::string(bytes);
  const std::string from =
      bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF") ? "UTF-16" : encoding;
  if (from.empty())
    fail(
        "is not UTF-8 text; save it as UTF-8, or name a table's encoding, as in --encoding "
        "windows-1252");
  if (!converted("", from.c_str()))
    fail("there is no --encoding '{}'; `iconv -l` lists the names, such as latin1", from);
  if (std::optional<std::string> text = converted(bytes, from.c_str())) return std::move(*text);
  fail("cannot be read as text in '{}'; save it as UTF-8, or give another --encoding", from);
}

std::string display_name(const std::string& text) {
  return is_utf8(text) ? text : converted(text, "ISO-8859-1").value_or(text);
}

std::string composed(const std::string& text) {
  if (g_str_is_ascii(text.c_str()) != 0) return text;
  return taken_from_glib(g_utf8_normalize(display_name(text).c_str(), -1, G_NORMALIZE_NFC));
}

std::string folded(const std::string& text) {
  // NFKC turns spaces that do not break into plain ones.
  std::string result =
      taken_from_glib(g_utf8_normalize(display_name(text).c_str(), -1, G_NORMALIZE_NFKC));
  std::erase_if(result, [](char c) { return g_ascii_isspace(c); });
  return taken_from_glib(g_utf8_casefold(result.c_str(), -1));
}

std::size_t find_name(const std::vector<std::string>& names, const std::string& name) {
  auto found = std::ranges::find(names, name);
  if (found == names.end()) found = std::ranges::find(names, composed(name), composed);
  return found - names.begin();
}

std::string list_of(const std::vector<fs::path>& paths, std::size_t most) {
  std::string text;
  for (std::size_t i = 0; i < std::min(paths.size(), most); ++i)
    text += (i > 0 ? ", " : "") + display_name(paths[i]);
  return paths.size() > most ? fmt::format("{} and {} more", text, paths.size() - most) : text;
}

bool is_clutter(const fs::path& path) {
  const std::string name = path.filename().string();
  return name.starts_with('.') || name == "__MACOSX" || name == "__pycache__" || name == "@eaDir" ||
         name == "lost+found";
}

bool is_system_folder(const fs::path& path) {
  for (const char* name :
       {"$RECYCLE.BIN", "RECYCLER", "#recycle", "#snapshot", "@Recycle", "@Recently-Snapshot",
        "@__thumb", "System Volume Information", "Network Trash Folder", "Temporary Items"}) {
    // A class may well be called "recycler".
    if ((g_ascii_isalpha(name[0]) ? strcmp : strcasecmp)(path.filename().c_str(), name) == 0)
      return true;
  }
  return false;
}

bool may_be_listed(const fs::path& folder) { return access(folder.c_str(), R_OK | X_OK) == 0; }

std::vector<fs::path> subfolders(const fs::path& folder) {
  std::vector<fs::path> result;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    std::error_code leads_nowhere;
    if (!is_clutter(entry.path()) && entry.is_directory(leads_nowhere))
      result.push_back(entry.path());
  }
  std::ranges::sort(result);
  return result;
}

}  // namespace parsimony
