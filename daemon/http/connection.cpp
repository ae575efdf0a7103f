#include "http/connection.h"

#include <fmt/chrono.h>
#include <spdlog/spdlog.h>

#include <array>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <optional>

#include "base/text.h"
#include "http/request_syntax.h"

namespace topdown {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using boost::system::error_code;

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

std::string format_head(const Response& response, Framing framing) {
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
  if (response.stream) {
    if (framing.http_1_1) add("Transfer-Encoding", "chunked");
  } else if (may_have_body(response.status)) {
    add("Content-Length", std::to_string(response.body ? response.body->size() : 0));
  }
  return head + "\r\n";
}

class BeastConnection final : public Connection,
                              public std::enable_shared_from_this<BeastConnection> {
 public:
  BeastConnection(Socket socket, Shared& shared)
      : shared_(shared),
        socket_(std::move(socket)),
        deadline_(socket_.get_executor()),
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

  void close() override {
    shared_.open.erase(this);
    shared_.streams.erase(this);
    error_code ignored;
    socket_.close(ignored);
  }

  void read_request() {
    close_after(shared_.limits.read_timeout);
    parser_.emplace();
    parser_->header_limit(shared_.limits.header_bytes);
    parser_->body_limit(shared_.limits.body_bytes);
    http::async_read(socket_, input_, *parser_,
                     [self = shared_from_this()](error_code error, std::size_t /*bytes*/) {
                       if (self->socket_.is_open()) self->on_request(error);
                     });
  }

 private:
  using Step = void (BeastConnection::*)();

  // A completion handler that goes on with `next`, unless the operation failed.
  auto then(Step next) {
    return [self = shared_from_this(), next](error_code error, std::size_t /*bytes*/ = 0) {
      if (error || !self->socket_.is_open()) return self->close();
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

  void on_request(error_code error) {
    if (error == http::error::end_of_stream) return close();
    if (error) {
      framing_ = {};
      return respond(refusal_of_unreadable(error, shared_.limits));
    }
    const auto request = parser_->release();
    framing_ = {.http_1_1 = request.version() >= 11,
                .keep_alive = request.keep_alive(),
                .head_only = request.method() == http::verb::head};
    boost::system::error_code gone;
    const bool on_socket = socket_.local_endpoint(gone).protocol().family() == AF_UNIX;
    Response response = answer(request, on_socket, shared_.handler);
    if (response.stream && shared_.streams.size() >= shared_.limits.streams) {
      response = refusal(http::status::service_unavailable,
                         fmt::format("the limit of {} streams is reached", shared_.limits.streams));
    }
    respond(std::move(response));
  }

  void respond(Response response) {
    if (response.stream) framing_.keep_alive = false;
    std::string head = format_head(response, framing_);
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

  void send(std::string text, std::shared_ptr<const std::string> body, Step next) {
    text_ = std::move(text);
    body_ = std::move(body);
    writing_ = true;
    close_after(shared_.limits.write_timeout);
    const std::array<asio::const_buffer, 2> buffers = {
        asio::buffer(text_), body_ ? asio::buffer(*body_) : asio::const_buffer()};
    asio::async_write(socket_, buffers, then(next));
  }

  void on_response_sent() {
    writing_ = false;
    body_.reset();
    if (!framing_.keep_alive) return finish();
    if (input_.size() > 0) return read_request();
    close_after(shared_.limits.idle_timeout);
    socket_.async_wait(Socket::wait_read, then(&BeastConnection::read_request));
  }

  // Closing with unread input would reset the connection, and the client could lose the response.
  void finish() {
    error_code ignored;
    socket_.shutdown(Socket::shutdown_send, ignored);
    close_after(shared_.limits.read_timeout);
    discard_input();
  }

  // Reads until the client leaves.
  void discard_input() {
    socket_.async_read_some(asio::buffer(discarded_), then(&BeastConnection::discard_input));
  }

  void on_chunk_sent() {
    writing_ = false;
    deadline_.expires_at(Clock::time_point::max());
    if (wake_pending_) send_next_chunk();
  }

  void send_next_chunk() {
    wake_pending_ = false;
    std::string chunk;
    try {
      chunk = stream_();
    } catch (const std::exception& error) {
      spdlog::error("cannot continue a stream: {}", error.what());
      return close();
    }
    if (chunk.empty()) return;
    if (framing_.http_1_1) chunk = fmt::format("{:x}\r\n{}\r\n", chunk.size(), chunk);
    send(std::move(chunk), nullptr, &BeastConnection::on_chunk_sent);
  }

  Shared& shared_;
  Socket socket_;
  asio::steady_timer deadline_;
  Clock::time_point idle_since_;

  boost::beast::flat_buffer input_;
  std::optional<http::request_parser<http::string_body>> parser_;
  std::array<char, 1024> discarded_;

  Framing framing_;
  std::string text_;  // this and body_ are what is being written
  std::shared_ptr<const std::string> body_;
  std::function<std::string()> stream_;
  bool writing_ = false;
  bool wake_pending_ = false;
};

}  // namespace

void Connection::serve(Socket socket, Shared& shared) {
  std::make_shared<BeastConnection>(std::move(socket), shared)->read_request();
}

}  // namespace topdown
