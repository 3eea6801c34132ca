#include "workflows/hub/http.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <unistd.h>

#include <cstring>

#include "engine/files/atomic_file.h"

namespace parsimony {
namespace {

class Request {
 public:
  explicit Request(const std::string& url) {
    set(CURLOPT_URL, url.c_str());
    set(CURLOPT_FOLLOWLOCATION, 1L);
    set(CURLOPT_FAILONERROR, 1L);
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_USERAGENT, "parsimony");
    set(CURLOPT_CONNECTTIMEOUT, 20L);
    set(CURLOPT_LOW_SPEED_LIMIT, 1L);
    set(CURLOPT_LOW_SPEED_TIME, 300L);
    // A wheel brings its own libcurl, which knows only where its builder kept the certificates.
    for (const char* bundle : std::initializer_list<const char*>{
             "/etc/ssl/cert.pem", "/etc/pki/tls/certs/ca-bundle.crt",
             "/etc/ssl/certs/ca-certificates.crt", std::getenv("SSL_CERT_FILE"),
             std::getenv("CURL_CA_BUNDLE")}) {
      if (bundle && access(bundle, R_OK) == 0) set(CURLOPT_CAINFO, bundle);
    }
  }

  template <class Value>
  void set(CURLoption option, Value value) {
    curl_easy_setopt(handle_.get(), option, value);
  }

  // take() gets the body in pieces, and an empty one about once a second. It may throw.
  CURLcode perform(const std::function<void(std::string_view)>& take) {
    take_ = take;
    set(CURLOPT_WRITEDATA, this);
    set(
        CURLOPT_WRITEFUNCTION, +[](char* bytes, std::size_t, std::size_t count, void* self) {
          return static_cast<Request*>(self)->pass_on({bytes, count}) ? count : 0;
        });
    set(CURLOPT_NOPROGRESS, 0L);
    set(CURLOPT_XFERINFODATA, this);
    set(
        CURLOPT_XFERINFOFUNCTION, +[](void* self, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
          return static_cast<Request*>(self)->pass_on({}) ? 0 : 1;
        });
    const CURLcode code = curl_easy_perform(handle_.get());
    if (thrown_) std::rethrow_exception(thrown_);
    return code;
  }

  [[noreturn]] void fail(CURLcode code) const {
    long status = 0;
    curl_easy_getinfo(handle_.get(), CURLINFO_RESPONSE_CODE, &status);
    if (code == CURLE_HTTP_RETURNED_ERROR) throw RequestFailed("the server answered {}", status);
    throw RequestFailed("{}",
                        code == CURLE_OK ? "the file is cut short" : curl_easy_strerror(code));
  }

  CURL* handle() const { return handle_.get(); }

 private:
  // No exception may pass through libcurl.
  bool pass_on(std::string_view bytes) {
    try {
      if (!thrown_) take_(bytes);
    } catch (...) {
      thrown_ = std::current_exception();
    }
    return !thrown_;
  }

  std::unique_ptr<CURL, void (*)(CURL*)> handle_{curl_easy_init(), curl_easy_cleanup};
  std::function<void(std::string_view)> take_;
  std::exception_ptr thrown_;
};

}  // namespace

std::map<std::string, std::string> headers_of(const std::string& url) {
  Request request(url);
  request.set(CURLOPT_NOBODY, 1L);
  if (const CURLcode code = request.perform([](auto) {}); code != CURLE_OK) request.fail(code);
  long redirects = 0;
  curl_easy_getinfo(request.handle(), CURLINFO_REDIRECT_COUNT, &redirects);
  std::map<std::string, std::string> headers;
  for (int reply = 0; reply <= redirects; ++reply) {
    for (curl_header* one = nullptr;
         (one = curl_easy_nextheader(request.handle(), CURLH_HEADER, reply, one)) != nullptr;) {
      std::string name = one->name;
      for (char& c : name) c = static_cast<char>(std::tolower(c));
      // A redirect's own length is not the file's.
      if (name != "content-length" || reply == redirects) headers.emplace(name, one->value);
    }
  }
  return headers;
}

void download(const std::string& url, const std::filesystem::path& file, std::int64_t size) {
  const std::unique_ptr<FILE, int (*)(FILE*)> out(std::fopen(file.c_str(), "ae"), std::fclose);
  if (!out) throw Error("cannot write {}: {}", file.string(), std::strerror(errno));
  constexpr std::int64_t megabyte = 1000000;
  auto have = static_cast<std::int64_t>(file_size(file));
  const auto start_again = [&] { resize_file(file, have = 0); };
  if (have > size) start_again();
  Stage stage("downloading (MB)");
  for (bool has_started_again = false; have < size;) {
    const std::int64_t before = have;
    Request request(url);
    request.set(CURLOPT_RESUME_FROM_LARGE, curl_off_t{have});
    const CURLcode code = request.perform([&](std::string_view bytes) {
      const std::int64_t fifths = 5 * have / size;
      if (have + std::ssize(bytes) > size) {
        start_again();
        throw RequestFailed("the server sent more than the file's {} bytes", size);
      }
      write_all(fileno(out.get()), bytes, file);
      have += std::ssize(bytes);
      stage.reach(have / megabyte, size / megabyte,
                  size > 10 * megabyte && 5 * have / size > fifths);
    });
    if (code == CURLE_RANGE_ERROR && before > 0) {  // a server that cannot resume
      if (std::exchange(has_started_again, true)) request.fail(code);
      start_again();
    } else if (have < size && (have == before || code == CURLE_OK)) {
      if (code == CURLE_OK) start_again();  // it was whole, and so it is some other file
      request.fail(code);
    }
  }
  fsync(fileno(out.get()));
}

}  // namespace parsimony
