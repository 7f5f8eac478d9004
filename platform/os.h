// All that oar asks of the operating system, beyond what the C++ library offers. Only the files
// that implement this header include a system's own: os_posix.cc and os_linux.cc on Linux, and
// os_windows*.cc on Windows.
//
// The header is not installed. The command links the shared library alone, so what it calls is
// exported, but is no part of the public interface.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "oar/export.h"

namespace oar::os {

// Paths ----------------------------------------------------------------------------------------

// Every interface of oar takes a path as UTF-8, and every message gives it so. Convert with these
// two alone: Windows would take a plain std::string to be in the user's code page. Nor ask
// std::filesystem about the disk: MinGW's knows no links, long paths or network shares.
using Path = std::filesystem::path;
OAR_API Path ToPath(std::string_view utf8);  // Throws kInvalidArgument if it holds a zero byte.
OAR_API std::string ToUtf8(const Path& path);
// A path that a client of Paddle's C interface gave, as UTF-8. On Windows, those that were written
// for Paddle give it in the user's code page.
OAR_API std::string PathFromC(std::string_view path);

OAR_API Path Absolute(const Path& path);
// Whether the name alone makes `path` a device, as NUL does in any folder on Windows.
OAR_API bool IsDeviceName(const Path& path);

// Files ----------------------------------------------------------------------------------------

// Failures throw kNotFound or kIo with the system's reason, and leave it to the caller to name the
// file.

// Of what a path leads to through any links. The kind is kNone, too, if the system will not tell.
enum class FileKind { kNone, kFile, kFolder, kOther };
struct FileStatus {
  FileKind kind = FileKind::kNone;
  uint64_t size = 0;
  int64_t last_write = 0;  // In the system's own units.
  bool operator==(const FileStatus&) const = default;
};
OAR_API FileStatus StatusOf(const Path& path);
inline bool Exists(const Path& path) { return StatusOf(path).kind != FileKind::kNone; }
inline bool IsFile(const Path& path) { return StatusOf(path).kind == FileKind::kFile; }
inline bool IsFolder(const Path& path) { return StatusOf(path).kind == FileKind::kFolder; }
bool IsLink(const Path& path);
// Throws if the system will not tell whether anything is at `path`.
void CheckReachable(const Path& path);

// The paths of its entries, in any order. None if it cannot be read.
OAR_API std::vector<Path> ListFolder(const Path& folder);
OAR_API void CreateFolders(const Path& folder);  // With those above it, unless it is there.
void Rename(const Path& from, const Path& to);   // Replaces a file at `to` in a single step.
void RemoveIfThere(const Path& path);            // A file or a link. Ignores failures.

// Where a chain of symbolic links ends, whether or not anything is there yet.
OAR_API Path FollowLinks(Path path);
// Whether `path` is a stream, which is written to but never replaced: a pipe, a device, or a name
// such as /dev/stdout for a file that the process has open.
OAR_API bool IsStream(const Path& path);
// Throws if the file at `path` is protected against writing.
void CheckWritable(const Path& path);

// What all the names of one file or folder have in common, and no other has.
using FileId = std::pair<uint64_t, uint64_t>;
OAR_API std::optional<FileId> IdOf(const Path& path);  // None if nothing is there.
OAR_API std::optional<FileId> IdOfStdout();

class OAR_API File {
 public:
  static File OpenToRead(const Path& path);
  static File OpenStreamToWrite(const Path& path);
  // Throws if `path` exists. The new file gets the owner and permissions of `like`, if that exists.
  static File Create(const Path& path, const Path& like);
  // To read what `path` holds now, even after it is deleted or replaced, and hinder neither.
  static File Keep(const Path& path);
  File(File&& other) noexcept : handle_(std::exchange(other.handle_, kNone)) {}
  ~File();

  // None for a pipe or a device, which can only be read in order.
  std::optional<uint64_t> size() const;
  // These return how many bytes they read, which is 0 only at the end.
  size_t Read(char* to, size_t bytes) const;
  size_t ReadAt(uint64_t offset, char* to, size_t bytes) const;

  void Write(std::string_view bytes) const;
  // Returns once all that was written is on the disk.
  void Sync() const;

 private:
  static constexpr intptr_t kNone = -1;

  explicit File(intptr_t handle) : handle_(handle) {}

  intptr_t handle_;
};

// Shared libraries -----------------------------------------------------------------------------

// A library stays loaded until the process ends.
class Library {
 public:
  // When the functions that a library calls in others must exist. Not every system can wait.
  enum class Binding { kNow, kAtFirstCall };

  // A bare file name is looked for in the system's folders. Throws kBadFile with the system's
  // reason.
  explicit Library(const Path& file, Binding binding = Binding::kNow);

  void* Find(const char* symbol) const;  // Null if there is none.
  Path folder() const;

 private:
  void* handle_;
};

// Memory ---------------------------------------------------------------------------------------

// From the C library's heap. Null if it has no more.
void* AllocateAligned(size_t bytes, size_t alignment);
void FreeAligned(void* memory);
// Has the heap give the memory that it keeps for later back to the system.
void TrimHeap();

// Straight from the system, in huge pages where it has them. Null if it has no more.
inline constexpr size_t kHugePageBytes = 2 << 20;
void* MapMemory(size_t bytes);
void UnmapMemory(void* memory, size_t bytes);

// The machine's memory, or the limit of the process's container if that is less.
size_t UsableMemory();
// The most that the process has held in physical memory so far.
OAR_API size_t PeakResidentBytes();

// CPUs -----------------------------------------------------------------------------------------

// How many threads of this process can run at once, given its affinity and its container's quota.
int UsableCpus();

// Of those CPUs. Each count is from 1 to UsableCpus().
struct Cores {
  int physical;     // The hardware threads of one core count once.
  int performance;  // The same, less the efficiency cores of a processor that has both kinds.
};
Cores UsableCores();

// The size of the data cache that one core reaches at `level`, from 1 to 3. 0 if it is unknown.
size_t CacheBytes(int level);

// Optional instructions, of which only the system may ask an Arm processor. Defined on Arm alone.
struct ArmExtensions {
  bool dotprod;
  bool bf16;
};
ArmExtensions UsableArmExtensions();

// Asks that all threads of this process may use Intel's matrix registers, and returns whether they
// may. A signal then needs 8 KiB more of its stack. Only Linux is asked.
bool EnableAmx();

// The process ----------------------------------------------------------------------------------

// How many calls of fork() lie between this process and the one that first asked.
int ForkCount();

// As UTF-8, and empty if it is not set. On Windows std::getenv() reads one C library's copy, which
// lacks what Python, or a program with another C library, has set since it started.
std::string EnvironmentVariable(const char* name);

// For a command's main(), never for a library, since the process is the host's. Returns the words
// after the command's name, as UTF-8. From then on the terminal takes UTF-8, and a closed pipe or a
// limit on the size of files fails the write instead of ending the process.
OAR_API std::vector<std::string> StartCommand(int argc, char** argv);
// Whether stderr is a terminal that understands the escape sequence for erasing a line.
OAR_API bool StderrIsTerminal();
// Whether the C library's write that has just failed did so because nobody reads the pipe.
OAR_API bool WriteMetClosedPipe();

}  // namespace oar::os
