// Text as editors save it.
#pragma once

#include <string>
#include <string_view>

namespace oar {

class ByteReader;

inline constexpr std::string_view kUtf8Mark = "\xef\xbb\xbf";

// Whether a file that starts with `head` is text, in UTF-8 or with a byte order mark.
bool IsText(std::string_view head);

// Decodes text by its byte order mark, which it drops.
std::string ToUtf8(std::string bytes);

// The rest of the file in UTF-8, with no byte order mark and with every line ended by '\n'.
std::string ReadText(ByteReader& reader);

// `text` from its first character that is not white space.
std::string_view SkipSpace(std::string_view text);

// As in "line 2, column 7", for the character at `offset`.
std::string PositionText(std::string_view text, size_t offset);

// Quoted for a message: shortened if it is long, and with control characters escaped.
std::string Quote(std::string_view text);

}  // namespace oar
