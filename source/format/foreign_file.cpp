#include "format/foreign_file.h"

#include <algorithm>
#include <cctype>
#include <string>

namespace linnet {
namespace {

using namespace std::string_view_literals;

constexpr size_t kBytesToExamine = 512;

struct Magic {
  size_t offset;
  std::string_view bytes;
  std::string_view description;
};

constexpr std::string_view kPyTorch =
    "this is a PyTorch checkpoint, not a model that Linnet reads; export it with torch.onnx.export";

constexpr Magic kMagics[] = {
    {0, "version https://git-lfs",
     "this is a Git LFS pointer, not the model; fetch the model with `git lfs pull`"},
    // A pickle of torch.save's magic number.
    {0, "\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19", kPyTorch},
    {0, "PK\x03\x04", "this is a zip archive, not a model; unpack the .tflite or .onnx file from it"},
    {0, "\x1f\x8b", "this is a gzip archive, not a model; unpack the .tflite or .onnx file from it"},
    {0, "\x89HDF\r\n", "this is an HDF5 file, such as a Keras model; convert it to TFLite or ONNX"},
    {0, "GGUF", "this is a GGUF file; convert it with `linnet convert`, or open it with import_model"},
    {4, "ORTM", "this is in ONNX Runtime's own .ort format; use the .onnx file that it was made from"},
    {4, "\0\0\0\0{\""sv,
     "this is a safetensors file, which holds weights but no graph; name its folder if it is a language "
     "model, or else export it to ONNX"},
    {0, "\x93NUMPY", "this is a NumPy array, not a model"},
    {0, "\x89PNG", "this is a PNG picture, not a model"},
    {0, "\xff\xd8\xff", "this is a JPEG picture, not a model"},
};

bool is_pickle(std::string_view head) {
  constexpr char kOldestProtocol = 2;
  constexpr char kNewestProtocol = 5;
  return head.size() > 1 && head[0] == '\x80' && head[1] >= kOldestProtocol && head[1] <= kNewestProtocol;
}

bool is_html(std::string_view head) {
  const size_t start = head.find_first_not_of(" \t\r\n\xef\xbb\xbf");
  if (start == std::string_view::npos || head[start] != '<') return false;
  std::string lower(head);
  std::ranges::transform(lower, lower.begin(), [](unsigned char c) { return std::tolower(c); });
  return lower.find("<!doctype html") != std::string::npos || lower.find("<html") != std::string::npos;
}

}  // namespace

std::optional<std::string_view> describe_foreign_file(std::span<const std::byte> bytes) {
  if (bytes.empty()) return "the file is empty; its download or export may have failed";
  const std::string_view head(reinterpret_cast<const char*>(bytes.data()),
                              std::min(bytes.size(), kBytesToExamine));
  if (head.starts_with("PK") && head.find("data.pkl") != std::string_view::npos) return kPyTorch;
  for (const Magic& magic : kMagics) {
    if (head.size() > magic.offset && head.substr(magic.offset).starts_with(magic.bytes))
      return magic.description;
  }
  if (is_pickle(head))
    return "this is a Python pickle, such as a PyTorch checkpoint; export the model to ONNX";
  if (is_html(head))
    return "this is an HTML page, not a model; download the raw file instead of the page about it";
  return std::nullopt;
}

}  // namespace linnet
