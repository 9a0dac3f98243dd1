#pragma once

#include <nccl.h>

#include "engine/base/library.h"

namespace shoal::engine {

/// NCCL's functions, from the library that the loader finds or else the one that the build found.
class NcclLibrary {
 public:
  static const NcclLibrary& get() {
    static const NcclLibrary& library = *new NcclLibrary;  // outlives any thread that is stuck in it
    return library;
  }

  std::string problem;

 private:
  static Library open() {
    const Library library("libnccl.so.2");
    return library.problem().empty() ? library : Library(SHOAL_NCCL_LIBRARY);
  }

  void* find(const char* name) {
    void* function = library_.find<void>(name);
    if (function == nullptr)
      problem = "libnccl.so.2, of version 2.14 or later, was not found; add its folder to LD_LIBRARY_PATH";
    return function;
  }

  Library library_ = open();

 public:
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a name, not an expression
#define SHOAL_NCCL_FUNCTION(name) decltype(&::name) name = reinterpret_cast<decltype(&::name)>(find(#name))
  SHOAL_NCCL_FUNCTION(ncclGetUniqueId);
  SHOAL_NCCL_FUNCTION(ncclGetErrorString);
  SHOAL_NCCL_FUNCTION(ncclCommInitRankConfig);
  SHOAL_NCCL_FUNCTION(ncclCommGetAsyncError);
  SHOAL_NCCL_FUNCTION(ncclAllReduce);
  SHOAL_NCCL_FUNCTION(ncclCommFinalize);
  SHOAL_NCCL_FUNCTION(ncclCommDestroy);
  SHOAL_NCCL_FUNCTION(ncclCommAbort);
#undef SHOAL_NCCL_FUNCTION
};

}  // namespace shoal::engine
