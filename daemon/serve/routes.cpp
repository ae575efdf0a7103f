#include "serve/routes.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "http/gzip.h"
#include "page/page.h"
#include "serve/api.h"
#include "serve/exposition.h"

namespace topdown {
namespace {

constexpr std::array<std::string_view, 7> kPaths = {
    "/metrics", "/-/healthy", "/-/ready", "/v1/status", "/v1/plan", "/v1/snapshot", "/v1/watch"};

Response reply(int status, const char* type, std::string body) {
  return {status, type, {}, std::make_shared<const std::string>(std::move(body))};
}

Response text(int status, std::string body) {
  return reply(status, "text/plain; charset=utf-8", std::move(body));
}

Response json(std::string body) {
  return reply(200, "application/json", std::move(body));
}

Response failure(const Request& request, int status, const std::string& message) {
  return request.path.starts_with("/v1/") ? reply(status, "application/json", error_json(message))
                                          : text(status, message + "\n");
}

}  // namespace

void Routes::publish(std::shared_ptr<const Snapshot> snapshot) {
  const std::lock_guard lock(mutex_);
  latest_.swap(snapshot);
}

std::shared_ptr<const Snapshot> Routes::latest() const {
  const std::lock_guard lock(mutex_);
  return latest_;
}

Response Routes::answer(const Request& request) {
  const std::string& path = request.path;
  auto page = page_response(path);
  if (!page && std::find(kPaths.begin(), kPaths.end(), path) == kPaths.end()) {
    return failure(request, 404, "no such route; / lists them");
  }
  if (request.method != "GET") {
    Response refusal = failure(request, 405, "this route takes GET");
    refusal.headers["Allow"] = "GET, HEAD";
    return refusal;
  }
  if (page) return std::move(*page);
  if (path == "/-/healthy") return text(200, "healthy\n");

  const auto snapshot = latest();
  if (!snapshot) return failure(request, 503, "not ready: counting has not begun");
  if (path == "/-/ready") return text(200, "ready\n");
  if (path == "/metrics") return metrics(snapshot, request.accepts_gzip);
  if (path == "/v1/status") return json(status_json(*snapshot));
  if (path == "/v1/plan") return json(plan_json(*snapshot));

  std::string subtree = "/";
  for (const auto& [name, value] : request.query) {
    // A misspelt filter must not pass the whole host off as one cgroup.
    if (name != "cgroup") {
      return failure(request, 400,
                     "unknown parameter " + printable(name) + "; the only one is cgroup");
    }
    subtree = value.starts_with('/') ? value : "/" + value;
  }
  return path == "/v1/watch" ? watch(subtree) : json(snapshot_json(*snapshot, subtree));
}

Response Routes::metrics(const std::shared_ptr<const Snapshot>& snapshot, bool gzipped) {
  if (rendered_.of.lock() != snapshot) rendered_ = {snapshot};
  if (!rendered_.metrics) {
    rendered_.metrics = std::make_shared<const std::string>(render_metrics(*snapshot));
  }
  Response response{.content_type = "text/plain; version=0.0.4; charset=utf-8",
                    .headers = {{"Vary", "Accept-Encoding"}},
                    .body = rendered_.metrics};
  if (!gzipped) return response;
  if (!rendered_.gzipped_metrics) {
    rendered_.gzipped_metrics = std::make_shared<const std::string>(gzip(*rendered_.metrics));
  }
  response.headers["Content-Encoding"] = "gzip";
  response.body = rendered_.gzipped_metrics;
  return response;
}

Response Routes::watch(const std::string& subtree) {
  return {.content_type = "application/x-ndjson",
          .stream = [this, subtree, sent = std::weak_ptr<const Snapshot>()]() mutable {
            const auto snapshot = latest();
            if (sent.lock() == snapshot) return std::string();
            sent = snapshot;
            return snapshot_json(*snapshot, subtree);
          }};
}

}  // namespace topdown
