#include "http/gzip.h"

#include <fmt/core.h>
#include <isa-l/igzip_lib.h>

#include <array>
#include <limits>
#include <memory>

#include "base/error.h"

namespace topdown {

// On metrics, ISA-L's level 1 is several times faster than any level of zlib or libdeflate, and
// packs as well as their first.
std::string gzip(std::string_view bytes) {
  if (bytes.size() > std::numeric_limits<std::uint32_t>::max()) {
    throw Error("cannot compress over 4 GiB");
  }
  struct Room {
    isal_zstream stream;
    std::array<std::uint8_t, ISAL_DEF_LVL1_DEFAULT> tables;
    std::array<std::uint8_t, 32768> piece;
  };
  const auto room = std::make_unique<Room>();
  auto& [stream, tables, piece] = *room;
  isal_deflate_init(&stream);
  stream.level = 1;
  stream.level_buf = tables.data();
  stream.level_buf_size = tables.size();
  stream.gzip_flag = IGZIP_GZIP;
  stream.next_in = reinterpret_cast<std::uint8_t*>(const_cast<char*>(bytes.data()));  // only read
  stream.avail_in = bytes.size();
  stream.end_of_stream = 1;

  // Metrics shrink many times over, so room for the worst case would be mostly wasted.
  std::string packed;
  while (stream.internal_state.state != ZSTATE_END) {
    stream.next_out = piece.data();
    stream.avail_out = piece.size();
    const int status = isal_deflate(&stream);
    if (status != COMP_OK) throw Error(fmt::format("cannot compress: ISA-L's error {}", status));
    packed.append(reinterpret_cast<const char*>(piece.data()), piece.size() - stream.avail_out);
  }
  return packed;
}

}  // namespace topdown
