// A library to preload. It makes a process slow to open the first file whose path contains $SLOW_FILE, as a busy
// network file system would, for $SLOW_SECONDS.
#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

void delay(const char* path) {
  static std::atomic<bool> has_delayed = false;
  if (std::strstr(path, std::getenv("SLOW_FILE")) == nullptr || has_delayed.exchange(true)) return;
  std::fprintf(stderr, "slow to open %s\n", path);
  sleep(std::atoi(std::getenv("SLOW_SECONDS")));
}

}  // namespace

extern "C" int openat(int folder, const char* path, int flags, unsigned mode) {
  delay(path);
  return reinterpret_cast<decltype(&openat)>(dlsym(RTLD_NEXT, "openat"))(folder, path, flags, mode);
}

extern "C" std::FILE* fopen(const char* path, const char* mode) {
  delay(path);
  return reinterpret_cast<decltype(&fopen)>(dlsym(RTLD_NEXT, "fopen"))(path, mode);
}
