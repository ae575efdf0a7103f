#include "http/connection.h"

#include <fmt/chrono.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <boost/asio/steady_timer.hpp>

#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>

#include <boost/beast/http/string_body.hpp>
#include <optional>

#include "base/text.h"
#include "http/channel.h"
#include "http/request_syntax.h"

namespace topdown {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using boost::system::error_code;

constexpr std::size_t kBytesPerRead = 4096;

Response refusal(http::status status, const std::string& why) {
  return {.status = static_cast<int>(status),
          .content_type = "text/plain; charset=utf-8",
          .body = std::make_shared<const std::string>(why + "\n")};
}

Response refusal_of_unreadable(error_code error, const HttpLimits& limits) {
  if (error == http::error::header_limit) {
    return refusal(http::status::request_header_fields_too_large,
                   fmt::format("the header is over the limit of {} bytes", limits.header_bytes));
  }
  if (error == http::error::body_limit || error == http::error::buffer_overflow) {
    return refusal(http::status::payload_too_large,
                   fmt::format("the body is over the limit of {} bytes", limits.body_bytes));
  }
  return refusal(http::status::bad_request, "malformed request: " + error.message());
}

Response refusal_of(Passwords::Verdict verdict) {
  if (verdict == Passwords::Verdict::kBusy) {
    return refusal(http::status::service_unavailable, "too many passwords wait to be checked");
  }
  Response response =
      refusal(http::status::unauthorized, "the user or password is missing or wrong");
  response.headers["WWW-Authenticate"] = R"(Basic realm="topdownd", charset="UTF-8")";
  return response;
}

// A token bucket, kept as the time at which it will be full.
bool take_token(const WebConfig::RateLimit& limit, Connection::Clock::time_point& full_at) {
  if (limit.interval.count() == 0) return true;
  const auto now = Connection::Clock::now();
  full_at = std::clamp(full_at, now, now + limit.burst * limit.interval);
  if (full_at > now + (limit.burst - 1) * limit.interval) return false;
  full_at += limit.interval;
  return true;
}

Response answer(const http::request_header<>& header, bool on_socket, const Handler& handler) {
  auto request = parse_target(header.target());
  if (!request) return refusal(http::status::bad_request, "malformed path or percent escape");
  request->method = header.method() == http::verb::head ? "GET" : header.method_string();
  std::string encodings;
  for (const auto& field : header) {
    if (field.name() == http::field::accept_encoding) encodings.append(field.value()) += ',';
  }
  request->accepts_gzip = allows_gzip(encodings);
  try {
    request->on_socket = on_socket;
    return handler(*request);
  } catch (const std::exception& error) {
    spdlog::error("cannot answer {}: {}", printable(request->path), error.what());
  } catch (...) {
    spdlog::error("cannot answer {}", printable(request->path));
  }
  return refusal(http::status::internal_server_error, "internal error; see the daemon's log");
}

// How the client must be answered.
struct Framing {
  bool http_1_1 = true;  // HTTP/1.0 has no chunks: there a stream ends with its connection
  bool keep_alive = false;
  bool head_only = false;
};

bool may_have_body(int status) {
  const auto known = http::int_to_status(status);
  return known != http::status::no_content && known != http::status::not_modified;
}

std::string format_head(const Response& response, Framing framing, const WebConfig& config) {
  std::string head = fmt::format(
      "HTTP/1.{:d} {} {}\r\nDate: {:%a, %d %b %Y %T} GMT\r\n", framing.http_1_1, response.status,
      std::string_view(http::obsolete_reason(http::int_to_status(response.status))),
      fmt::gmtime(std::time(nullptr)));
  const auto add = [&head](std::string_view name, std::string_view value) {
    head.append(name).append(": ").append(value).append("\r\n");
  };
  add("Connection", framing.keep_alive ? "keep-alive" : "close");
  if (!response.content_type.empty()) add("Content-Type", response.content_type);
  for (const auto& [name, value] : response.headers) add(name, value);
  for (const auto& [name, value] : config.headers) {
    // Beside the page's own policy, a browser enforces both.
    const auto own = response.headers.find(name);
    if (own == response.headers.end() || own->second != value) add(name, value);
  }
  if (response.stream) {
    if (framing.http_1_1) add("Transfer-Encoding", "chunked");
  } else if (may_have_body(response.status)) {
    add("Content-Length", std::to_string(response.body ? response.body->size() : 0));
  }
  return head + "\r\n";
}

// What HttpLimits::unsent_bytes limits.
std::size_t unsent_bytes(const std::vector<Connection::Writer>& writers) {
  std::set<const std::string*> seen;
  std::size_t sum = 0;
  std::size_t largest = 0;
  for (const Connection::Writer& writer : writers) {
    if (seen.insert(writer.body).second) sum += writer.body->size();
    largest = std::max(largest, writer.body->size());
  }
  return sum - largest;
}

void drop_oldest_writers(Connection::Shared& shared) {
  while (unsent_bytes(shared.writers) > shared.limits.unsent_bytes) {
    spdlog::warn("dropped a client that reads too slowly: unsent responses are over {} bytes",
                 shared.limits.unsent_bytes);
    shared.writers.front().connection->close();
  }
}

class BeastConnection final : public Connection,
                              public std::enable_shared_from_this<BeastConnection> {
 public:
  BeastConnection(Socket socket, std::string peer, Shared& shared)
      : shared_(shared),
        peer_(std::move(peer)),
        channel_(std::move(socket)),
        deadline_(channel_.executor()),
        input_(shared.limits.header_bytes + shared.limits.body_bytes) {
    shared_.open.insert(this);
  }
  ~BeastConnection() override { close(); }

  Clock::time_point idle_since() const override { return idle_since_; }

  // While a chunk is on its way the stream is not asked, so a slow client holds one chunk at most.
  void wake() override {
    wake_pending_ = true;
    if (!writing_) send_next_chunk();
  }

  void retire() override {
    retired_ = true;
    if (stream_ || between_requests_) close();
  }

  void close() override {
    shared_.open.erase(this);
    shared_.streams.erase(this);
    leave_writers();
    channel_.close();
  }

  void start() {
    if (!shared_.protection.tls) return read_request();
    close_after(shared_.limits.handshake_timeout);
    channel_.shake_hands(shared_.protection.tls,
                         [self = shared_from_this()](error_code error, std::size_t /*bytes*/) {
                           if (self->channel_.is_open()) self->on_handshake(error);
                         });
  }

 private:
  using Step = void (BeastConnection::*)();

  // A completion handler that goes on with `next`, unless the operation failed.
  Channel::Done then(Step next) {
    return [self = shared_from_this(), next](error_code error, std::size_t /*bytes*/) {
      if (error || !self->channel_.is_open()) return self->close();
      (*self.*next)();
    };
  }

  void close_after(Clock::duration timeout) {
    idle_since_ = Clock::now();
    deadline_.expires_at(idle_since_ + timeout);
    deadline_.async_wait([weak = weak_from_this()](error_code /*error*/) {
      // The deadline may have moved since this wait ended.
      const auto self = weak.lock();
      if (self && self->deadline_.expiry() <= Clock::now()) self->close();
    });
  }

  void on_handshake(error_code error) {
    if (!error) return read_request();
    if (error != Channel::kPlainHttp) return finish();
    respond(refusal(http::status::bad_request, "this port speaks TLS; use https://"));
  }

  void read_request() {
    between_requests_ = false;
    framing_ = {};
    close_after(shared_.limits.read_timeout);
    parser_.emplace();
    parser_->header_limit(shared_.limits.header_bytes);
    parser_->body_limit(shared_.limits.body_bytes);
    parse_input();
  }

  void parse_input() {
    error_code error;
    while (!error && input_.size() > 0 && !parser_->is_done()) {
      input_.consume(parser_->put(input_.data(), error));
    }
    if (error == http::error::need_more) error = {};
    if (!error && parser_->is_done()) return on_request();
    const std::size_t room = std::min(input_.max_size() - input_.size(), kBytesPerRead);
    if (!error && room == 0) error = http::error::buffer_overflow;
    if (error) return respond(refusal_of_unreadable(error, shared_.limits));
    channel_.read_some({static_cast<char*>(input_.prepare(room).data()), room},
                       [self = shared_from_this()](error_code failure, std::size_t bytes) {
                         if (failure || !self->channel_.is_open()) return self->close();
                         self->input_.commit(bytes);
                         self->parse_input();
                       });
  }

  void on_request() {
    const auto& request = parser_->get();
    framing_ = {.http_1_1 = request.version() >= 11,
                .keep_alive = request.keep_alive(),
                .head_only = request.method() == http::verb::head};
    const WebConfig& config = shared_.protection.config;
    if (!take_token(config.rate_limit, shared_.rested_at)) {
      return respond(refusal(http::status::too_many_requests, "the rate limit is reached"));
    }
    if (config.users.empty()) return on_verdict(Passwords::Verdict::kRight);

    close_after(shared_.limits.write_timeout);
    // The other thread hands `self` back, so that only this one ever destroys a connection.
    auto later = [self = shared_from_this(), executor = channel_.executor()](auto verdict) mutable {
      asio::post(executor, [self = std::move(self), verdict] {
        if (self->channel_.is_open()) self->on_verdict(verdict);
      });
    };
    const auto verdict = shared_.passwords->check(config.users, request[http::field::authorization],
                                                  peer_, std::move(later));
    if (verdict) on_verdict(*verdict);
  }

  void on_verdict(Passwords::Verdict verdict) {
    if (verdict != Passwords::Verdict::kRight) return respond(refusal_of(verdict));
    Response response = answer(parser_->get(), shared_.on_socket, shared_.handler);
    if (response.stream && retired_) return close();
    if (response.stream && shared_.streams.size() >= shared_.limits.streams) {
      response = refusal(http::status::service_unavailable,
                         fmt::format("the limit of {} streams is reached", shared_.limits.streams));
    }
    respond(std::move(response));
  }

  void respond(Response response) {
    parser_.reset();
    if (response.stream || retired_) framing_.keep_alive = false;
    std::string head = format_head(response, framing_, shared_.protection.config);
    if (framing_.head_only || !may_have_body(response.status)) {
      send(std::move(head), nullptr, &BeastConnection::on_response_sent);
    } else if (response.stream) {
      stream_ = std::move(response.stream);
      shared_.streams.insert(this);
      wake_pending_ = true;
      send(std::move(head), nullptr, &BeastConnection::on_chunk_sent);
      discard_input();
    } else {
      send(std::move(head), std::move(response.body), &BeastConnection::on_response_sent);
    }
  }

  void send(std::string text, Body body, Step next, std::string_view tail = {}) {
    text_ = std::move(text);
    body_ = std::move(body);
    writing_ = true;
    close_after(shared_.limits.write_timeout);
    if (body_) {
      shared_.writers.push_back({this, body_.get()});
      drop_oldest_writers(shared_);
    }
    channel_.write(text_, body_ ? *body_ : std::string_view(), tail, then(next));
  }

  void leave_writers() {
    std::erase_if(shared_.writers, [this](const Writer& each) { return each.connection == this; });
  }

  void end_write() {
    writing_ = false;
    leave_writers();
    body_.reset();
  }

  void on_response_sent() {
    end_write();
    if (!framing_.keep_alive || retired_) return finish();
    if (input_.size() > 0) return read_request();
    close_after(shared_.limits.idle_timeout);
    between_requests_ = true;
    channel_.await_input(then(&BeastConnection::read_request));
  }

  // Closing with unread input would reset the connection, and the client could lose the response.
  void finish() {
    channel_.end_output();
    close_after(shared_.limits.read_timeout);
    discard_input();
  }

  // Reads until the client leaves.
  void discard_input() { channel_.discard_some(discarded_, then(&BeastConnection::discard_input)); }

  void on_chunk_sent() {
    end_write();
    deadline_.expires_at(Clock::time_point::max());
    if (wake_pending_) send_next_chunk();
  }

  void send_next_chunk() {
    wake_pending_ = false;
    Body chunk;
    try {
      chunk = stream_();
    } catch (const std::exception& error) {
      spdlog::error("cannot continue a stream: {}", error.what());
      return close();
    }
    if (!chunk || chunk->empty()) return;
    if (!framing_.http_1_1) return send("", std::move(chunk), &BeastConnection::on_chunk_sent);
    std::string size = fmt::format("{:x}\r\n", chunk->size());
    send(std::move(size), std::move(chunk), &BeastConnection::on_chunk_sent, "\r\n");
  }

  Shared& shared_;
  std::string peer_;
  Channel channel_;
  asio::steady_timer deadline_;
  Clock::time_point idle_since_;

  boost::beast::flat_buffer input_;
  std::optional<http::request_parser<http::string_body>> parser_;
  std::array<char, 1024> discarded_;

  Framing framing_;
  std::string text_;  // this and body_ are what is being written
  Body body_;
  std::function<Body()> stream_;
  bool between_requests_ = false;
  bool retired_ = false;
  bool writing_ = false;
  bool wake_pending_ = false;
};

}  // namespace

void Connection::serve(Socket socket, std::string peer, Shared& shared) {
  std::make_shared<BeastConnection>(std::move(socket), std::move(peer), shared)->start();
}

}  // namespace topdown
