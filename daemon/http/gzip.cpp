#include "http/gzip.h"

#include <libdeflate.h>

#include <memory>
#include <new>

namespace topdown {

// ISA-L is faster, but Debian's arm64 build has text relocations, and so cannot be loaded under
// MemoryDenyWriteExecute.
std::string gzip(std::string_view bytes) {
  const std::unique_ptr<libdeflate_compressor, void (*)(libdeflate_compressor*)> compressor(
      libdeflate_alloc_compressor(1), libdeflate_free_compressor);
  if (!compressor) throw std::bad_alloc();
  const std::size_t most = libdeflate_gzip_compress_bound(compressor.get(), bytes.size());
  // Left untouched, the room that metrics do not need never becomes resident.
  const auto room = std::make_unique_for_overwrite<char[]>(most);
  return {room.get(),
          libdeflate_gzip_compress(compressor.get(), bytes.data(), bytes.size(), room.get(), most)};
}

}  // namespace topdown
