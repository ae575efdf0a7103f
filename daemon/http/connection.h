#pragma once

#include <boost/asio/generic/stream_protocol.hpp>
#include <chrono>
#include <memory>
#include <set>

#include "http/limits.h"
#include "http/message.h"

namespace topdown {

// One client, on TCP or on the Unix socket. The interface keeps Beast in one source file.
class Connection {
 public:
  using Socket = boost::asio::generic::stream_protocol::socket;
  using Clock = std::chrono::steady_clock;

  // What the connections of a server share. It outlives them.
  struct Shared {
    Handler handler;
    HttpLimits limits;
    std::set<Connection*> open;
    std::set<Connection*> streams;  // those of `open` that send an endless response
  };

  // Serves the client until either side closes. Its pending operations own the connection.
  static void serve(Socket socket, Shared& shared);

  virtual ~Connection() = default;

  // When it began to wait for what the client must do next.
  virtual Clock::time_point idle_since() const = 0;
  // Asks its stream for more.
  virtual void wake() = 0;
  // Drops the client, and leaves the shared sets at once.
  virtual void close() = 0;
};

}  // namespace topdown
