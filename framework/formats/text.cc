#include "framework/formats/text.h"

#include <algorithm>

#include "framework/formats/file_limits.h"
#include "framework/formats/files.h"

namespace oar {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kSpace = " \t\n\v\f\r";
constexpr std::string_view kUtf16LittleMark = "\xff\xfe";
constexpr std::string_view kUtf16BigMark = "\xfe\xff";

bool IsControl(char c) { return static_cast<unsigned char>(c) < ' '; }
bool IsPlain(char c) { return !IsControl(c) || kSpace.find(c) != std::string_view::npos; }

bool IsUtf32(std::string_view head) {
  return head.starts_with("\xff\xfe\0\0"sv) || head.starts_with("\0\0\xfe\xff"sv);
}

// Whether the first characters are ASCII, each paired with a zero byte.
bool IsUnmarkedUtf16(std::string_view head) {
  constexpr size_t kSample = 4;
  if (head.size() < kSample) return false;
  const size_t zero = head[0] == 0 ? 0 : 1;
  for (size_t i = 0; i < kSample; i += 2) {
    if (head[i + zero] != 0 || !IsPlain(head[i + 1 - zero])) return false;
  }
  return true;
}

void AppendUtf8(uint32_t code, std::string& text) {
  if (code < 0x80) return text.push_back(static_cast<char>(code));
  int trailing = 1 + (code >= 0x800 ? 1 : 0) + (code >= 0x10000 ? 1 : 0);
  text.push_back(static_cast<char>(0xFF80 >> trailing | code >> 6 * trailing));
  while (trailing-- > 0) text.push_back(static_cast<char>(0x80 | (code >> 6 * trailing & 0x3F)));
}

std::string ReadUtf16(ByteReader& reader) {
  const bool swapped = reader.Take(2) == kUtf16BigMark;
  const auto next = [&]() -> uint32_t {
    const auto unit = reader.Get<uint16_t>();
    return swapped ? __builtin_bswap16(unit) : unit;
  };
  std::string text;
  while (reader.remaining() > 0) {
    uint32_t code = next();
    if (code >> 11 == 0xD800 >> 11) {
      const uint32_t low = code < 0xDC00 ? next() : 0;
      if (low >> 10 != 0xDC00 >> 10) {
        Fail(ErrorCode::kBadFile, PositionText(text, text.size()),
             ": the UTF-16 text has half of a surrogate pair");
      }
      code = 0x10000 + ((code & 0x3FF) << 10 | (low & 0x3FF));
    }
    AppendUtf8(code, text);
  }
  return text;
}

}  // namespace

bool IsText(std::string_view head) {
  // A stray control character is better reported with its line. But a binary program, whose first
  // byte is '\n', may have just as few.
  const size_t strays = head.size() - std::count_if(head.begin(), head.end(), IsPlain);
  return head.starts_with(kUtf16LittleMark) || head.starts_with(kUtf16BigMark) || IsUtf32(head) ||
         IsUnmarkedUtf16(head) || strays <= (head.starts_with('\n') ? 0 : head.size() / 64);
}

std::string ReadText(ByteReader& reader) {
  CheckFileSize("the text", reader.remaining(), kMaxTextBytes);
  const std::string head(reader.Peek(4));
  if (IsUtf32(head) || IsUnmarkedUtf16(head)) {
    Fail(ErrorCode::kBadFile, "the text is in ",
         IsUtf32(head) ? "UTF-32" : "UTF-16 without a byte order mark", ". Save it as UTF-8");
  }
  std::string text;
  if (head.starts_with(kUtf16LittleMark) || head.starts_with(kUtf16BigMark)) {
    text = ReadUtf16(reader);
  } else {
    if (head.starts_with(kUtf8Mark)) reader.Skip(kUtf8Mark.size());
    text.resize(reader.remaining());
    reader.Read(text.data(), text.size());
  }
  // Or a comment would run on past a line that ends in '\r' alone.
  for (size_t at = text.find('\r'); at != std::string::npos; at = text.find('\r', at + 1)) {
    if (text[at + 1] != '\n') text[at] = '\n';
  }
  return text;
}

std::string_view SkipSpace(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(kSpace), text.size()));
}

std::string PositionText(std::string_view text, size_t offset) {
  const std::string_view before = text.substr(0, offset);
  const size_t line_start = before.rfind('\n') + 1;  // 0 on the first line.
  return StrCat("line ", std::count(before.begin(), before.end(), '\n') + 1, ", column ",
                before.size() - line_start + 1);
}

std::string Quote(std::string_view text) {
  constexpr size_t kLongest = 100;
  size_t shown = std::min(text.size(), kLongest);
  while (shown > 0 && shown < text.size() && (text[shown] & 0xC0) == 0x80) --shown;
  std::string quoted = "'";
  for (const char c : text.substr(0, shown)) {
    quoted += IsControl(c) ? StrCat("\\x", "01"[c >> 4], "0123456789abcdef"[c & 15]) : StrCat(c);
  }
  return quoted + (shown < text.size() ? "...'" : "'");
}

}  // namespace oar
