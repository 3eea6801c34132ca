// The two requests that fetching a file takes. libcurl sees to proxies, redirects and certificates.
#pragma once

#include <filesystem>
#include <map>

#include "engine/monitor.h"

namespace parsimony {

// Its message is the reason alone.
class RequestFailed : public Error {
 public:
  using Error::Error;
};

// By their names in lower case. Of those that several replies have, the first reply's count.
std::map<std::string, std::string> headers_of(const std::string& url);

// Makes `file` hold the `size` bytes at the URL. It goes on from whatever the file has already, and
// tries again for as long as a broken connection has brought more.
void download(const std::string& url, const std::filesystem::path& file, std::int64_t size);

}  // namespace parsimony
