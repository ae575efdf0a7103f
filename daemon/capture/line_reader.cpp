#include "capture/line_reader.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "base/text.h"

namespace topdown::capture {

LineReader::LineReader(const std::filesystem::path& path)
    : path_(path),
      fd_(path == "-" ? ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                      : ::open(path.c_str(), O_RDONLY | O_CLOEXEC)),
      buffer_(2 * kMaxLine) {
  if (!fd_) throw Error::from_errno(errno, "cannot open " + printable(path.native()));
}

bool LineReader::fill() {
  const std::size_t kept = unread_.size();
  if (kept > 0) std::memmove(buffer_.data(), unread_.data(), kept);
  ssize_t got = 0;
  do {
    got = ::read(fd_.get(), &buffer_[kept], buffer_.size() - kept);
  } while (got < 0 && errno == EINTR);
  if (got < 0) throw Error::from_errno(errno, "cannot read " + printable(path_.native()));
  unread_ = {buffer_.data(), kept + static_cast<std::size_t>(got)};
  return got > 0;
}

std::optional<std::string_view> LineReader::next_raw() {
  if (unread_.empty() && !fill()) return std::nullopt;
  if (ending_ == '\r' && unread_.starts_with('\n')) unread_.remove_prefix(1);
  ++number_;
  std::size_t length = 0;
  do {
    const auto* const end = std::find_if(unread_.begin() + length, unread_.end(),
                                         [](char c) { return c == '\n' || c == '\r'; });
    length = end - unread_.begin();
    if (length > kMaxLine) {
      throw error(fmt::format("the line is longer than the limit of {} KiB", kMaxLine >> 10));
    }
  } while (length == unread_.size() && fill());
  const auto line = unread_.substr(0, length);
  ending_ = length < unread_.size() ? unread_[length] : '\0';
  unread_.remove_prefix(std::min(length + 1, unread_.size()));
  return line;
}

std::optional<std::string_view> LineReader::next() {
  if (std::exchange(again_, false)) return line_;
  while (auto line = next_raw()) {
    if (number_ == 1 && (line->starts_with("\xff\xfe") || line->starts_with("\xfe\xff"))) {
      throw file_error("this is UTF-16; save it as UTF-8, or pass it through iconv -f UTF-16");
    }
    line = without_byte_order_mark(*line);
    const auto* const start = std::find_if(
        line->begin(), line->end(), [](char c) { return c != ' ' && c != '\t' && c != '>'; });
    line_ = trim(line->substr(start - line->begin()));
    if (!line_.empty()) return line_;
  }
  return std::nullopt;
}

void LineReader::rewind() {
  if (::lseek(fd_.get(), 0, SEEK_SET) != 0) {
    throw file_error("a replay starts over at its end, so it needs a file and not a pipe");
  }
  unread_ = {};
  number_ = 0;
  ending_ = 0;
  again_ = false;
}

Error LineReader::file_error(const std::string& problem) const {
  return Error(fmt::format("{}: {}", printable(path_.native()), problem));
}

Error LineReader::error(const std::string& problem) const {
  return file_error(fmt::format("line {}: {}", number_, problem));
}

}  // namespace topdown::capture
