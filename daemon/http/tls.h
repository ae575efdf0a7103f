#pragma once

#include <openssl/types.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "base/web_config.h"

namespace topdown {

// A certificate, its key, and the rules for clients.
class TlsContext {
 public:
  // Throws an Error that names the file which cannot be used.
  explicit TlsContext(const WebConfig::Tls& settings);
  TlsContext(const TlsContext&) = delete;
  TlsContext& operator=(const TlsContext&) = delete;

 private:
  friend class TlsSession;

  WebConfig::Clients clients_;
  std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> context_;
};

// The server's side of TLS on a non-blocking socket, which it borrows. Writing can raise SIGPIPE.
class TlsSession {
 public:
  // After kNeedsInput or kNeedsRoom, wait for the socket and repeat the same call.
  enum class State : std::uint8_t { kDone, kNeedsInput, kNeedsRoom, kPlainHttp, kFailed };
  struct Progress {
    State state = State::kDone;
    std::size_t bytes = 0;
  };

  TlsSession(std::shared_ptr<const TlsContext> context, int socket);

  Progress shake_hands();
  Progress read_some(std::span<char> room);
  Progress write(std::string_view bytes);
  // Tells the client that no more follows, if the socket has room for that.
  void end_output();
  // Whether a read would yield bytes that have already left the socket.
  bool has_input() const;

 private:
  Progress progress(int result, std::size_t bytes);

  std::shared_ptr<const TlsContext> context_;
  std::unique_ptr<SSL, void (*)(SSL*)> ssl_;
};

}  // namespace topdown
