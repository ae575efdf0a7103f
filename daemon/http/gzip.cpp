#include "http/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <array>
#include <limits>
#include <memory>

#include "base/error.h"

namespace topdown {

std::string gzip(std::string_view bytes) {
  constexpr int kGzipWindowBits = MAX_WBITS + 16;  // 16 asks for gzip's header instead of zlib's
  constexpr int kMemoryLevel = 8;                  // zlib's default
  if (bytes.size() > std::numeric_limits<uInt>::max()) throw Error("cannot compress over 4 GiB");

  z_stream stream{};
  int status = deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, kGzipWindowBits, kMemoryLevel,
                            Z_DEFAULT_STRATEGY);
  const std::unique_ptr<z_stream, decltype(&deflateEnd)> cleanup(&stream, deflateEnd);
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = bytes.size();

  // Metrics shrink many times over, so room for the worst case would be mostly wasted.
  std::string packed;
  std::array<char, 32768> piece;
  while (status == Z_OK) {
    stream.next_out = reinterpret_cast<Bytef*>(piece.data());
    stream.avail_out = piece.size();
    status = deflate(&stream, Z_FINISH);
    packed.append(piece.data(), piece.size() - stream.avail_out);
  }
  if (status != Z_STREAM_END) throw Error(std::string("cannot compress: ") + zError(status));
  return packed;
}

}  // namespace topdown
