#pragma once

#include <array>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/write.hpp>
#include <functional>
#include <optional>

#include "http/tls.h"

namespace topdown {

// A client's bytes, plain or through TLS, so that one instance of HTTP's code serves both.
// `done` is never called from within the call that it was given to, and must keep the channel and
// the buffers alive.
class Channel {
 public:
  using Socket = boost::asio::generic::stream_protocol::socket;
  using Done = std::function<void(boost::system::error_code, std::size_t bytes)>;

  // What shake_hands() yields for a client that speaks HTTP. The channel is then plain.
  static constexpr auto kPlainHttp = boost::asio::error::no_protocol_option;

  explicit Channel(Socket socket) : socket_(std::move(socket)) {}

  auto executor() { return socket_.get_executor(); }
  bool is_open() const { return socket_.is_open(); }

  void shake_hands(std::shared_ptr<const TlsContext> context, Done done) {
    socket_.native_non_blocking(true);
    tls_.emplace(std::move(context), socket_.native_handle());
    drive([this] { return tls_->shake_hands(); }, std::move(done));
  }

  // Waits for input, without taking any.
  void await_input(Done done) {
    if (tls_ && tls_->has_input()) return complete(std::move(done), {}, 0);
    socket_.async_wait(Socket::wait_read, [done = std::move(done)](auto error) { done(error, 0); });
  }

  void read_some(std::span<char> room, Done done) {
    if (!tls_) return discard_some(room, std::move(done));
    drive([this, room] { return tls_->read_some(room); }, std::move(done));
  }

  // Reads without deciphering, after which read_some() is of no use.
  void discard_some(std::span<char> room, Done done) {
    socket_.async_read_some(boost::asio::buffer(room.data(), room.size()), std::move(done));
  }

  void write(std::string_view head, std::string_view body, std::string_view tail, Done done) {
    if (!tls_) {
      const std::array buffers = {boost::asio::const_buffer(head.data(), head.size()),
                                  boost::asio::const_buffer(body.data(), body.size()),
                                  boost::asio::const_buffer(tail.data(), tail.size())};
      return boost::asio::async_write(socket_, buffers, std::move(done));
    }
    const auto step = [this, parts = std::array{head, body, tail}]() mutable {
      for (std::string_view& part : parts) {
        const auto progress = tls_->write(part);
        if (progress.state != State::kDone) return progress;
        part = {};
      }
      return TlsSession::Progress{State::kDone};
    };
    drive(step, std::move(done));
  }

  void end_output() {
    if (tls_) tls_->end_output();
    boost::system::error_code ignored;
    socket_.shutdown(Socket::shutdown_send, ignored);
  }

  void close() {
    tls_.reset();  // its descriptor's number will be another client's
    boost::system::error_code ignored;
    socket_.close(ignored);
  }

 private:
  using State = TlsSession::State;

  // Repeats `step` each time that the socket is ready for it, until it ends.
  void drive(std::function<TlsSession::Progress()> step, Done done) {
    if (!tls_) return complete(std::move(done), boost::asio::error::operation_aborted, 0);
    const auto [state, bytes] = step();
    if (state == State::kDone) return complete(std::move(done), {}, bytes);
    if (state == State::kFailed || state == State::kPlainHttp) {
      if (state == State::kPlainHttp) tls_.reset();
      return complete(std::move(done), tls_ ? boost::asio::error::connection_aborted : kPlainHttp,
                      0);
    }
    socket_.async_wait(state == State::kNeedsInput ? Socket::wait_read : Socket::wait_write,
                       [this, step = std::move(step), done = std::move(done)](auto error) mutable {
                         if (error) return done(error, 0);
                         drive(std::move(step), std::move(done));
                       });
  }

  void complete(Done done, boost::system::error_code error, std::size_t bytes) {
    boost::asio::post(executor(), [done = std::move(done), error, bytes] { done(error, bytes); });
  }

  Socket socket_;
  std::optional<TlsSession> tls_;
};

}  // namespace topdown
