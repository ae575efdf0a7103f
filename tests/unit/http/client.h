#pragma once

#include <arpa/inet.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <filesystem>
#include <string>
#include <utility>

#include "base/error.h"
#include "base/fd.h"

namespace topdown::testing {

struct Reply {
  int status = 0;
  std::string head;
  std::string body;
};

// An HTTP client on a plain socket, so that tests see every byte.
class Client {
 public:
  explicit Client(const std::filesystem::path& path) {
    sockaddr_un address{.sun_family = AF_UNIX};
    path.native().copy(address.sun_path, sizeof address.sun_path - 1);
    connect(AF_UNIX, address);
  }

  explicit Client(std::uint16_t loopback_port) {
    connect(AF_INET, sockaddr_in{AF_INET, htons(loopback_port), {htonl(INADDR_LOOPBACK)}});
  }

  void send(std::string_view bytes) const {
    if (::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) < 0) {
      throw Error::from_errno(errno, "cannot send");
    }
  }

  Reply ask(std::string_view request) {
    send(request);
    return read_reply();
  }

  Reply get(const std::string& target) { return ask("GET " + target + " HTTP/1.1\r\n\r\n"); }

  Reply read_head() {
    std::string head = read_through("\r\n\r\n");
    return {std::stoi(head.substr(head.find(' '))), head};
  }

  Reply read_reply() {
    constexpr std::string_view kLength = "Content-Length: ";
    Reply reply = read_head();
    if (const auto at = reply.head.find(kLength); at != std::string::npos) {
      reply.body = read(std::stoul(reply.head.substr(at + kLength.size())));
    }
    return reply;
  }

  std::string read_chunk() {
    std::string chunk = read(std::stoul(read_through("\r\n"), nullptr, 16));
    if (read(2) != "\r\n") throw Error("a chunk is longer than its size");
    return chunk;
  }

  std::string read(std::size_t size) {
    while (input_.size() < size) receive_more();
    std::string taken = input_.substr(0, size);
    input_.erase(0, size);
    return taken;
  }

  std::string read_to_end() {
    while (receive()) {
    }
    return std::exchange(input_, {});
  }

  // Waits for the server to hang up, without reading.
  bool is_dropped() const {
    pollfd wait{socket_.get(), POLLRDHUP};
    return ::poll(&wait, 1, kPatienceMs) == 1;
  }

 private:
  static constexpr int kPatienceMs = 60'000;  // only a failing test waits this long

  template <typename Address>
  void connect(int family, const Address& address) {
    socket_ = Fd(::socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (::connect(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address)) {
      throw Error::from_errno(errno, "cannot connect");
    }
  }

  bool receive() {
    pollfd wait{socket_.get(), POLLIN};
    if (::poll(&wait, 1, kPatienceMs) != 1) throw Error("the server is silent");
    std::array<char, 65536> piece;
    const ssize_t got = ::read(socket_.get(), piece.data(), piece.size());
    if (got > 0) input_.append(piece.data(), got);
    return got > 0;
  }

  void receive_more() {
    if (!receive()) throw Error("the server hung up");
  }

  std::string read_through(std::string_view end) {
    while (input_.find(end) == std::string::npos) receive_more();
    return read(input_.find(end) + end.size());
  }

  Fd socket_;
  std::string input_;
};

}  // namespace topdown::testing
