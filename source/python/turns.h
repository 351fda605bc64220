// Lets Python's threads share something that belongs to one thread at a time.
#pragma once

#include <linnet/session.h>

#include <atomic>
#include <mutex>
#include <thread>

#include "base/function_ref.h"
#include "python/interrupts.h"

namespace linnet::python {

class Turns {
 public:
  // Errors call what is shared by that name.
  explicit Turns(const char* name);

  // The options for a session that runs only in these turns, and that Ctrl-C stops.
  SessionOptions interruptible(SessionOptions options);

  // It needs the interpreter's lock, and releases it meanwhile.
  Status take(FunctionRef<Status()> work);

 private:
  Status wait(std::unique_lock<std::timed_mutex>& turn, Interrupts& interrupts) const;

  const char* name_;
  std::timed_mutex mutex_;
  // Whose turn it is, if anyone's, and the fork depth of the process in which the last one began.
  std::atomic<std::thread::id> holder_;
  std::atomic<uint32_t> depth_;
  Interrupts* interrupts_ = nullptr;
};

}  // namespace linnet::python
