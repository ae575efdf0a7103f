#pragma once

#include <sys/socket.h>

#include <vector>

#include "base/fd.h"
#include "base/listen_address.h"

namespace topdown {

// The distinct IP addresses that a host stands for, with port 0. Throws Error.
std::vector<sockaddr_storage> resolve_host(const ListenAddress& address);

struct TcpListener {
  ListenAddress address;    // with the port that the kernel chose
  std::vector<Fd> sockets;  // non-blocking; a name or an empty host can need several
};

// Throws Error, which names the address.
TcpListener listen_tcp(const ListenAddress& address);

}  // namespace topdown
