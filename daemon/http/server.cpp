#include "http/server.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <list>
#include <thread>

#include "http/connection.h"
#include "http/tcp_listener.h"
#include "http/unix_listener.h"

namespace topdown {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;

// Streams are idle by nature and have a limit of their own, so they go last.
void drop_longest_idle(Connection::Shared& shared) {
  const auto rank = [&shared](Connection* connection) {
    return std::pair(shared.streams.contains(connection), connection->idle_since());
  };
  const auto oldest = std::min_element(shared.open.begin(), shared.open.end(),
                                       [&](auto* a, auto* b) { return rank(a) < rank(b); });
  if (oldest != shared.open.end()) (*oldest)->close();
}

// Takes clients from a listening socket that it borrows. Asio's own acceptor cannot make
// descriptors close-on-exec.
class Acceptor {
 public:
  Acceptor(asio::io_context& io, const Fd& socket, Connection::Shared& shared)
      : shared_(shared), listener_(io, socket.get()), pause_(io) {
    await_client();
  }
  ~Acceptor() { listener_.release(); }

 private:
  static constexpr std::chrono::milliseconds kPause{100};

  void await_client() {
    listener_.async_wait(asio::posix::descriptor_base::wait_read, [this](error_code error) {
      if (error != asio::error::operation_aborted) accept();
    });
  }

  void accept() {
    sockaddr_storage peer{};
    socklen_t size = sizeof peer;
    const int client = ::accept4(listener_.native_handle(), reinterpret_cast<sockaddr*>(&peer),
                                 &size, SOCK_CLOEXEC);
    if (client < 0 && errno != EAGAIN && errno != ECONNABORTED) return retry_later(errno);
    await_client();
    if (client < 0) return;

    failing_ = false;
    if (shared_.open.size() >= shared_.limits.connections) drop_longest_idle(shared_);
    Connection::Socket socket(listener_.get_executor());
    error_code error;
    socket.assign({peer.ss_family, 0}, client, error);
    if (error) {
      ::close(client);
    } else {
      Connection::serve(std::move(socket), shared_);
    }
  }

  // The client stays in the queue, so trying again at once would spin.
  void retry_later(int code) {
    if (!std::exchange(failing_, true)) {
      spdlog::warn("cannot accept a connection: {}", std::generic_category().message(code));
    }
    pause_.expires_after(kPause);
    pause_.async_wait([this, code](error_code error) {
      if (error) return;
      if (code == EMFILE || code == ENFILE) drop_longest_idle(shared_);
      await_client();
    });
  }

  Connection::Shared& shared_;
  asio::posix::stream_descriptor listener_;
  asio::steady_timer pause_;
  bool failing_ = false;
};

std::vector<TcpListener> listen_on_each(const std::vector<ListenAddress>& addresses) {
  std::vector<TcpListener> listeners(addresses.size());
  std::transform(addresses.begin(), addresses.end(), listeners.begin(), listen_tcp);
  return listeners;
}

}  // namespace

class HttpServer::Impl {
 public:
  Impl(const std::vector<ListenAddress>& addresses, const std::filesystem::path& socket,
       Handler handler, const HttpLimits& limits)
      : shared_{std::move(handler), limits}, tcp_(listen_on_each(addresses)), unix_(socket) {
    for (const auto& listener : tcp_) {
      for (const Fd& tcp_socket : listener.sockets)
        acceptors_.emplace_back(io_, tcp_socket, shared_);
    }
    acceptors_.emplace_back(io_, unix_.socket(), shared_);
    thread_ = std::thread([this] { run(); });
  }

  ~Impl() {
    io_.stop();
    thread_.join();
  }

  std::vector<ListenAddress> addresses() const {
    std::vector<ListenAddress> addresses;
    addresses.reserve(tcp_.size());
    for (const auto& listener : tcp_) addresses.push_back(listener.address);
    return addresses;
  }

  void wake() {
    asio::post(io_, [this] {
      const auto streams = shared_.streams;  // one that fails leaves the set
      for (Connection* stream : streams) stream->wake();
    });
  }

 private:
  // An exception, such as for lack of memory, costs only the connection that it unwinds.
  void run() {
    while (!io_.stopped()) {
      try {
        io_.run();
      } catch (const std::exception& error) {
        spdlog::error("dropped a connection: {}", error.what());
      }
    }
  }

  Connection::Shared shared_;  // before io_, whose end destroys the connections
  std::vector<TcpListener> tcp_;
  UnixListener unix_;
  asio::io_context io_{1};
  std::list<Acceptor> acceptors_;
  std::thread thread_;
};

HttpServer::HttpServer(const std::vector<ListenAddress>& addresses,
                       const std::filesystem::path& socket, Handler handler,
                       const HttpLimits& limits)
    : impl_(std::make_unique<Impl>(addresses, socket, std::move(handler), limits)) {}

HttpServer::~HttpServer() = default;

std::vector<ListenAddress> HttpServer::addresses() const {
  return impl_->addresses();
}

void HttpServer::wake() {
  impl_->wake();
}

}  // namespace topdown
