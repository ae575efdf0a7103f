#include "http/server.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <atomic>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <csignal>
#include <list>
#include <thread>

#include "http/connection.h"
#include "http/tcp_listener.h"
#include "http/unix_listener.h"

namespace topdown {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;

// Streams are idle by nature and have a limit of their own, so they come last.
Connection* longest_idle(const Connection::Shared& shared) {
  const auto rank = [&shared](Connection* connection) {
    return std::pair(shared.streams.contains(connection), connection->idle_since());
  };
  const auto oldest = std::min_element(shared.open.begin(), shared.open.end(),
                                       [&](auto* a, auto* b) { return rank(a) < rank(b); });
  return oldest != shared.open.end() ? *oldest : nullptr;
}

// The bytes of an IP address, without the port.
std::string host_of(const sockaddr_storage& peer) {
  const auto bytes = [](const auto& address) {
    return std::string(reinterpret_cast<const char*>(&address), sizeof address);
  };
  if (peer.ss_family == AF_INET) return bytes(reinterpret_cast<const sockaddr_in&>(peer).sin_addr);
  return peer.ss_family == AF_INET6 ? bytes(reinterpret_cast<const sockaddr_in6&>(peer).sin6_addr)
                                    : "";
}

// Takes clients from a listening socket that it borrows. Asio's own acceptor cannot make
// descriptors close-on-exec.
class Acceptor {
 public:
  // When descriptors run out, the connections of `on_tcp` give way before those of `shared`.
  Acceptor(asio::io_context& io, const Fd& socket, Connection::Shared& shared,
           const Connection::Shared& on_tcp)
      : shared_(shared), on_tcp_(on_tcp), listener_(io, socket.get()), pause_(io) {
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
    if (client < 0 && errno != EAGAIN && errno != ECONNABORTED) return retry(errno);
    await_client();
    if (client < 0) return;

    if (shared_.open.size() >= shared_.limits.connections) longest_idle(shared_)->close();
    Connection::Socket socket(listener_.get_executor());
    error_code error;
    socket.assign({peer.ss_family, 0}, client, error);
    if (error) {
      ::close(client);
    } else {
      Connection::serve(std::move(socket), host_of(peer), shared_);
    }
  }

  // The client stays in the queue, so trying again at once would spin, unless another gives way.
  void retry(int code) {
    const auto now = Connection::Clock::now();
    if (now >= quiet_until_) {
      quiet_until_ = now + std::chrono::minutes(1);
      spdlog::warn("cannot accept a connection: {}", std::generic_category().message(code));
    }
    Connection* const idle = longest_idle(on_tcp_.open.empty() ? shared_ : on_tcp_);
    if ((code == EMFILE || code == ENFILE) && idle != nullptr &&
        idle->idle_since() + kPause <= now) {
      idle->close();
      return await_client();
    }
    pause_.expires_after(kPause);
    pause_.async_wait([this](error_code error) {
      if (!error) await_client();
    });
  }

  Connection::Shared& shared_;
  const Connection::Shared& on_tcp_;
  asio::posix::stream_descriptor listener_;
  asio::steady_timer pause_;
  Connection::Clock::time_point quiet_until_;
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
       Handler handler, const HttpLimits& limits, const WebSource& web)
      : on_tcp_{.handler = handler,
                .limits = limits,
                .protection = web.read ? Protection(web.read()) : Protection()},
        on_socket_{.handler = std::move(handler), .limits = limits, .on_socket = true},
        uses_tls_(on_tcp_.protection.tls != nullptr),
        tcp_(listen_on_each(addresses)),
        unix_(socket) {
    for (const auto& listener : tcp_) {
      for (const Fd& tcp_socket : listener.sockets)
        acceptors_.emplace_back(io_, tcp_socket, on_tcp_, on_tcp_);
    }
    acceptors_.emplace_back(io_, unix_.socket(), on_socket_, on_tcp_);
    if (web.read) {
      for (const std::string& caution : on_tcp_.protection.cautions()) spdlog::warn("{}", caution);
      on_tcp_.passwords = &passwords_.emplace(limits);
      renewal_.emplace(web, on_tcp_.protection.config, [this](Protection next) {
        asio::post(io_, [this, next = std::move(next)] { protect(next); });
      });
    }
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

  bool uses_tls() const { return uses_tls_; }

  std::string web_failure() const { return renewal_ ? renewal_->failure() : ""; }
  std::string reload_web() { return renewal_ ? renewal_->catch_up() : ""; }

  void wake() {
    asio::post(io_, [this] {
      // Copies, since one that fails leaves its set.
      for (const auto& streams : {on_tcp_.streams, on_socket_.streams}) {
        for (Connection* stream : streams) stream->wake();
      }
    });
  }

 private:
  void protect(const Protection& next) {
    if (!next.admits_all_of(on_tcp_.protection)) {
      for (Connection* connection : std::set(on_tcp_.open)) connection->retire();
    }
    on_tcp_.protection = next;
    uses_tls_ = next.tls != nullptr;
  }

  // An exception, such as for lack of memory, costs only the connection that it unwinds.
  void run() {
    sigset_t broken_pipe;  // OpenSSL writes without MSG_NOSIGNAL
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    ::pthread_sigmask(SIG_BLOCK, &broken_pipe, nullptr);
    while (!io_.stopped()) {
      try {
        io_.run();
      } catch (const std::exception& error) {
        spdlog::error("dropped a connection: {}", error.what());
      }
    }
  }

  // Before io_, whose end destroys the connections.
  Connection::Shared on_tcp_;
  Connection::Shared on_socket_;
  std::atomic<bool> uses_tls_;
  std::vector<TcpListener> tcp_;
  UnixListener unix_;
  asio::io_context io_{1};
  std::list<Acceptor> acceptors_;
  // After io_, to which their threads post.
  std::optional<Passwords> passwords_;
  std::optional<Renewal> renewal_;
  std::thread thread_;
};

HttpServer::HttpServer(const std::vector<ListenAddress>& addresses,
                       const std::filesystem::path& socket, Handler handler,
                       const HttpLimits& limits, const WebSource& web)
    : impl_(std::make_unique<Impl>(addresses, socket, std::move(handler), limits, web)) {}

HttpServer::~HttpServer() = default;

std::vector<ListenAddress> HttpServer::addresses() const {
  return impl_->addresses();
}

std::string_view HttpServer::scheme() const {
  return impl_->uses_tls() ? "https" : "http";
}

std::string HttpServer::web_failure() const {
  return impl_->web_failure();
}

std::string HttpServer::reload_web() {
  return impl_->reload_web();
}

void HttpServer::wake() {
  impl_->wake();
}

}  // namespace topdown
