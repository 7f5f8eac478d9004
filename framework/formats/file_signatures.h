// Telling what a file is from its first bytes.
#pragma once

#include <string_view>

namespace oar {

// How much of a file the functions here want to see.
inline constexpr size_t kHeadBytes = 512;

// Whether `head` starts as Paddle's tensor records do.
bool StartsTensorRecord(std::string_view head);
// Whether it starts as every binary program that Paddle writes does.
bool StartsBinaryProgram(std::string_view head);

// Throws kBadFile, in words, if the file is empty or something else that people mistake for
// `expected`: an archive, a pickle, a failed download. Call it once the file is known not to start
// with a magic number of the expected format.
void RefuseForeignFile(std::string_view head, std::string_view expected);

}  // namespace oar
