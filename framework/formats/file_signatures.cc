#include "framework/formats/file_signatures.h"

#include <algorithm>

#include "framework/formats/text.h"
#include "oar/error.h"

namespace oar {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kUnpack = "Unpack it first";
constexpr std::string_view kNoPickles =
    "oar never unpickles a file, since that can run code. Training checkpoints (.pdparams, .pdopt) "
    "and models from before 2018 are pickles: export the model with paddle.jit.save or "
    "paddle.static.save_inference_model";
constexpr std::string_view kDownload = "A download has failed, or needs the link to the raw file";
constexpr std::string_view kOnlyPaddle = "oar reads the files that Paddle itself saves";
constexpr std::string_view kOriginal = "Give the Paddle model that it was built from";

struct Signature {
  std::string_view magic;
  std::string_view what;
  std::string_view advice;
  size_t offset = 0;
};

constexpr Signature kSignatures[] = {
    {"version https://git-lfs", "a Git LFS pointer", "Fetch the real file with 'git lfs pull'"},
    {"/annex/objects/", "a git-annex pointer", "Fetch the real file with 'git annex get'"},
    {"PK\3\4", "a zip archive (as .npz files are too)", kUnpack},
    {"PK\5\6", "an empty zip archive", kDownload},
    {"\x1f\x8b", "a gzip archive", kUnpack},
    {"BZh", "a bzip2 archive", kUnpack},
    {"\xfd\x37zXZ", "an xz archive", kUnpack},
    {"\x28\xb5\x2f\xfd", "a zstd archive", kUnpack},
    {"7z\xbc\xaf", "a 7-Zip archive", kUnpack},
    {"Rar!", "a RAR archive", kUnpack},
    {"ustar\0"sv, "a tar archive", kUnpack, 257},
    {"ustar  \0"sv, "a tar archive", kUnpack, 257},
    {"\x80\2", "a Python pickle", kNoPickles},
    {"\x80\3", "a Python pickle", kNoPickles},
    {"\x80\4", "a Python pickle", kNoPickles},
    {"\x80\5", "a Python pickle", kNoPickles},
    {"(dp", "a Python pickle", kNoPickles},
    {"}q", "a Python pickle", kNoPickles},
    {"\x93NUMPY", "a NumPy .npy file", "Give it as a feed"},
    {"\x89PNG", "a PNG image", "Save its preprocessed pixels as a .npy file, and feed that"},
    {"\xff\xd8\xff", "a JPEG image", "Save its preprocessed pixels as a .npy file, and feed that"},
    {"\0\5\26\7"sv, "a macOS attributes file", "Use the file whose name lacks the leading '._'"},
    {"\x89HDF", "an HDF5 file", kOnlyPaddle},
    {"TFL3", "a TensorFlow Lite model", kOnlyPaddle, 4},
    {"ptrt", "a TensorRT engine, as Paddle caches them", kOriginal},
    {"ftrt", "a TensorRT engine, as Paddle caches them", kOriginal},
    {"\2\0v2."sv, "a Paddle Lite model", kOnlyPaddle},
};

// An ONNX model opens with its format version as field 1, then a producer or the graph.
bool StartsOnnxModel(std::string_view head) {
  return head.size() > 2 && head[0] == 8 && head[1] >= 3 && head[1] < 32 &&
         (head[2] == 0x12 || head[2] == 0x3a);
}

bool StartsMarkup(std::string_view head) {
  return IsText(head) && SkipSpace(head.substr(head.starts_with(kUtf8Mark) ? kUtf8Mark.size() : 0))
                             .starts_with('<');
}

}  // namespace

bool StartsTensorRecord(std::string_view head) { return head.starts_with("\0\0\0\0"sv); }

bool StartsBinaryProgram(std::string_view head) {
  // Field 1, its length, and then the first block's `idx: 0`.
  size_t at = 1;
  while (at < head.size() && (head[at] & 0x80) != 0) ++at;
  return head.starts_with('\n') && at < head.size() && head.substr(at + 1).starts_with("\x08\0"sv);
}

void RefuseForeignFile(std::string_view head, std::string_view expected) {
  const auto refuse = [&](std::string_view what, std::string_view advice) {
    Fail(ErrorCode::kBadFile, "this is ", what, ", not ", expected, ". ", advice);
  };
  if (head.empty()) Fail(ErrorCode::kBadFile, "the file is empty, so it is not ", expected);
  for (const Signature& signature : kSignatures) {
    if (head.substr(std::min(signature.offset, head.size())).starts_with(signature.magic)) {
      refuse(signature.what, signature.advice);
    }
  }
  if (StartsOnnxModel(head)) refuse("an ONNX model", kOnlyPaddle);
  if (StartsMarkup(head)) refuse("an HTML or XML page", kDownload);
}

}  // namespace oar
