#include "framework/formats/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cerrno>
#include <charconv>
#include <filesystem>
#include <system_error>

#include "framework/formats/file_limits.h"
#include "platform/allocator.h"

namespace oar {
namespace {

namespace fs = std::filesystem;
using Parts = std::initializer_list<std::string_view>;

static_assert(std::endian::native == std::endian::little, "files are read as they lie in memory");

constexpr size_t kBufferBytes = 32 << 10;

// Returns the result of a system call, repeating it if a signal interrupts it.
template <class Call>
auto Checked(const Call& call) {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  if (result < 0) {
    const int cause = errno;
    Fail(cause == ENOENT ? ErrorCode::kNotFound : ErrorCode::kIo,
         std::generic_category().message(cause));
  }
  return result;
}

void WriteAll(int fd, Parts parts) {
  for (std::string_view part : parts) {
    while (!part.empty()) {
      part.remove_prefix(Checked([&] { return write(fd, part.data(), part.size()); }));
    }
  }
}

// The number of the open file that a path such as /dev/fd/1 stands for, or -1.
int OwnDescriptor(const fs::path& path) {
  std::error_code ignored;
  if (!fs::equivalent(path.parent_path(), "/proc/self/fd", ignored)) return -1;
  const std::string name = path.filename();
  int fd = -1;
  std::from_chars(name.data(), name.data() + name.size(), fd);
  return fd;
}

// Where a chain of symbolic links ends, whether or not anything is there yet.
fs::path FollowLinks(fs::path path) {
  constexpr int kMaxLinks = 40;
  for (int i = 0; i < kMaxLinks; ++i) {
    std::error_code not_a_link;
    const fs::path target = fs::read_symlink(path, not_a_link);
    if (not_a_link || OwnDescriptor(path) >= 0) return path;
    path = path.parent_path() / target;
  }
  Fail(ErrorCode::kIo, std::generic_category().message(ELOOP));
}

// Writes a hidden file beside `target`, and renames it once it is safely on the disk.
void Replace(const fs::path& target, const struct stat* earlier, Parts parts) {
  static std::atomic<unsigned> next_number = 0;
  fs::path temporary;
  const FileDescriptor file(Checked([&] {
    for (;;) {
      temporary = target.parent_path() / StrCat(".oar-", getpid(), '-', next_number++, ".tmp");
      const int fd =
          open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, earlier ? 0600 : 0666);
      if (fd >= 0 || errno != EEXIST) return fd;
    }
  }));
  try {
    if (earlier != nullptr) {
      // Not everybody may give a file away, and not every file system has modes.
      [[maybe_unused]] const int status = fchown(file.fd, earlier->st_uid, earlier->st_gid);
      fchmod(file.fd, earlier->st_mode & 0777);
    }
    WriteAll(file.fd, parts);
    Checked([&] { return fsync(file.fd); });
    Checked([&] { return rename(temporary.c_str(), target.c_str()); });
  } catch (...) {
    unlink(temporary.c_str());
    throw;
  }
}

}  // namespace

void WriteFileParts(const std::string& path, Parts parts) {
  Naming(StrCat("cannot write ", path), [&] {
    const fs::path target = FollowLinks(path);
    if (const int fd = OwnDescriptor(target); fd >= 0) return WriteAll(fd, parts);
    struct stat earlier {};
    if (stat(target.c_str(), &earlier) != 0) return Replace(target, nullptr, parts);
    if (S_ISREG(earlier.st_mode)) {
      // A rename would go round a file's write protection.
      Checked([&] { return access(target.c_str(), W_OK); });
      return Replace(target, &earlier, parts);
    }
    const FileDescriptor device(
        Checked([&] { return open(target.c_str(), O_WRONLY | O_CLOEXEC); }));
    WriteAll(device.fd, parts);
  });
}

void WriteFile(const std::string& path, std::string_view contents) {
  WriteFileParts(path, {contents});
}

void CheckFileSize(std::string_view what, uint64_t bytes, size_t limit) {
  if (bytes <= limit) return;
  Fail(ErrorCode::kBadFile, what, " has ", bytes, " bytes, which is past the limit of ",
       FormatBytes(limit));
}

FileDescriptor::~FileDescriptor() {
  if (fd >= 0) close(fd);
}

ByteReader::ByteReader(const char* path, FromFile /*tag*/)
    : file_(Checked([&] { return open(path, O_RDONLY | O_CLOEXEC); })) {
  struct stat status {};
  Checked([&] { return fstat(file_.fd, &status); });
  if (S_ISDIR(status.st_mode)) Fail(ErrorCode::kBadFile, "this is a folder, not a file");
  if (S_ISREG(status.st_mode)) {
    unread_ = status.st_size;
    return;
  }
  std::string chunk(kBufferBytes, '\0');
  while (const size_t bytes = Checked([&] { return read(file_.fd, chunk.data(), chunk.size()); })) {
    CheckFileSize("the stream", buffer_.size() + bytes, kMaxProgramBytes);
    buffer_.append(chunk, 0, bytes);
  }
  window_ = buffer_;
}

void ByteReader::Require(uint64_t count, uint64_t size) const {
  if (count <= remaining() / size) return;
  Fail(ErrorCode::kBadFile, "the file is truncated or damaged: ", count,
       size > 1 ? StrCat(" items of ", size) : "", " bytes should follow, but it ends after ",
       remaining());
}

std::string_view ByteReader::Peek(size_t bytes) {
  if (bytes > window_.size() && unread_ > 0) {
    const size_t kept = window_.size();
    const size_t wanted = std::min<uint64_t>(std::max(bytes, kBufferBytes), remaining());
    if (kept > 0) std::memmove(buffer_.data(), window_.data(), kept);
    window_ = {};
    if (buffer_.size() < wanted) buffer_.resize(wanted);
    ReadUnbuffered(buffer_.data() + kept, wanted - kept);
    window_ = {buffer_.data(), wanted};
  }
  return window_.substr(0, bytes);
}

void ByteReader::Read(void* to, uint64_t bytes) {
  Require(bytes);
  const size_t buffered =
      Take(std::min<uint64_t>(bytes, window_.size())).copy(static_cast<char*>(to), bytes);
  ReadUnbuffered(static_cast<char*>(to) + buffered, bytes - buffered);
}

void ByteReader::Skip(uint64_t bytes) {
  Require(bytes);
  bytes -= Take(std::min<uint64_t>(bytes, window_.size())).size();
  offset_ += bytes;
  unread_ -= bytes;
}

void ByteReader::Rewind(uint64_t earlier) {
  const uint64_t back = earlier - remaining();
  if (offset_ == 0) {  // Nothing has come from a file, so all of it is in memory.
    window_ = {window_.data() - back, window_.size() + back};
    return;
  }
  offset_ -= window_.size() + back;
  unread_ = earlier;
  window_ = {};
}

void ByteReader::ReadUnbuffered(char* to, uint64_t bytes) {
  while (bytes > 0) {
    const size_t got =
        Checked([&] { return pread(file_.fd, to, bytes, static_cast<off_t>(offset_)); });
    if (got == 0) Fail(ErrorCode::kBadFile, "the file was truncated while it was being read");
    to += got;
    bytes -= got;
    offset_ += got;
    unread_ -= got;
  }
}

}  // namespace oar
