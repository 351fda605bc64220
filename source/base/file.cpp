#include "base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <mutex>

#include "base/status.h"

namespace linnet {
namespace {

Error system_error(const char* action) {
  return fail(ErrorCode::kIo, "cannot {}: {}", action, std::strerror(errno));
}

size_t page_size() { return static_cast<size_t>(sysconf(_SC_PAGESIZE)); }

// A live mapping. All are on one list, so that pages are never taken from memory that is not ours.
class Mapping {
 public:
  explicit Mapping(std::span<std::byte> pages) : pages_(pages) {
    const std::lock_guard lock(mutex_);
    next_ = std::exchange(first_, this);
  }
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() {
    const std::lock_guard lock(mutex_);
    Mapping** link = &first_;
    while (*link != this) link = &(*link)->next_;
    *link = next_;
    munmap(pages_.data(), pages_.size());
  }

  static void release(std::span<const std::byte> bytes) {
    const std::lock_guard lock(mutex_);
    for (const Mapping* mapping = first_; mapping != nullptr; mapping = mapping->next_) {
      const size_t offset =
          reinterpret_cast<uintptr_t>(bytes.data()) - reinterpret_cast<uintptr_t>(mapping->pages_.data());
      if (offset >= mapping->pages_.size()) continue;
      const size_t first = (offset + page_size() - 1) / page_size() * page_size();
      const size_t last = (offset + bytes.size()) / page_size() * page_size();
      if (first < last) madvise(mapping->pages_.data() + first, last - first, MADV_DONTNEED);
    }
  }

 private:
  static inline std::mutex mutex_;
  static inline Mapping* first_ = nullptr;

  std::span<std::byte> pages_;
  Mapping* next_;
};

Result<uint64_t> regular_file_size(int descriptor) {
  struct stat facts{};
  if (fstat(descriptor, &facts) != 0) return system_error("read it");
  if (S_ISDIR(facts.st_mode)) return fail(ErrorCode::kIo, "is a folder, not a file");
  if (!S_ISREG(facts.st_mode)) return fail(ErrorCode::kIo, "is not a regular file");
  return static_cast<uint64_t>(facts.st_size);
}

Result<SharedBytes> map_whole(int descriptor) {
  LINNET_ASSIGN(const uint64_t size, regular_file_size(descriptor));
  return map_descriptor(descriptor, 0, size);
}

Status write_all(int descriptor, std::span<const std::span<const std::byte>> pieces) {
  constexpr size_t kLongestWrite = size_t{1} << 30;
  for (std::span<const std::byte> rest : pieces) {
    while (!rest.empty()) {
      const ssize_t written = write(descriptor, rest.data(), std::min(rest.size(), kLongestWrite));
      if (written < 0 && errno != EINTR) return system_error("write it");
      if (written > 0) rest = rest.subspan(static_cast<size_t>(written));
    }
  }
  return {};
}

}  // namespace

Result<SharedBytes> map_file(const std::string& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return at(printable(path), system_error("open it"));
  Result<SharedBytes> bytes = map_whole(descriptor);
  close(descriptor);
  if (!bytes) return at(printable(path), bytes.error());
  return bytes;
}

Result<SharedBytes> map_descriptor(int descriptor, uint64_t offset, uint64_t size) {
  LINNET_ASSIGN(const uint64_t file_size, regular_file_size(descriptor));
  if (offset > file_size || size > file_size - offset) {
    return fail(ErrorCode::kInvalidArgument, "{} bytes at offset {} do not fit a file of {} bytes", size,
                offset, file_size);
  }
  if (size == 0) return SharedBytes();
  const size_t lead = offset % page_size();
  void* start =
      mmap(nullptr, lead + size, PROT_READ, MAP_PRIVATE, descriptor, static_cast<off_t>(offset - lead));
  if (start == MAP_FAILED) return system_error("map it");
  const std::span pages(static_cast<std::byte*>(start), lead + size);
  return SharedBytes(pages.subspan(lead), std::make_shared<Mapping>(pages));
}

void release_mapped_pages(std::span<const std::byte> bytes) {
  if (bytes.size() >= page_size()) Mapping::release(bytes);
}

Status write_file(const std::string& path, std::span<const std::span<const std::byte>> pieces) {
  struct stat existing{};
  if (stat(path.c_str(), &existing) == 0 && !S_ISREG(existing.st_mode)) {
    return fail(ErrorCode::kIo, "{}: cannot write it: it is not a regular file", printable(path));
  }
  static std::atomic<unsigned> serial = 0;
  const std::string folder = path.substr(0, path.rfind('/') + 1);
  const std::string temporary = message("{}.linnet-{}-{}.tmp", folder, getpid(), serial++);
  const int descriptor = open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor < 0) return at(printable(path), system_error("create it"));
  Status status = write_all(descriptor, pieces);
  if (close(descriptor) != 0 && status) status = system_error("write it");
  if (status && std::rename(temporary.c_str(), path.c_str()) != 0) status = system_error("replace it");
  if (status) return {};
  unlink(temporary.c_str());
  return at(printable(path), status.error());
}

void make_folders(const std::string& path) {
  for (size_t end = 0; end != std::string::npos;) {
    end = path.find('/', end + 1);
    mkdir(path.substr(0, end).c_str(), 0777);
  }
}

}  // namespace linnet
