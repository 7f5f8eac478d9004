// Running a model.
#pragma once

#include <chrono>
#include <functional>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "oar/model.h"
#include "oar/run_options.h"

namespace oar {

// The physical performance cores that the process may use, by its affinity and its container's
// quota.
OAR_API int DefaultThreads();

struct SessionOptions {
  int threads = 0;  // 0 is DefaultThreads().
  Scope scope;      // By default a new one.
  // The part that this session may take of the host memory which ModelOptions::max_memory leaves
  // beside the weights. Sessions whose shares add up to 1 stay within that limit together.
  double memory_share = 1;
};

// The working memory and threads of one caller. Use it from one thread at a time; for parallel
// requests, give each thread its own session on the same model. The child of a fork() may go on
// using an idle session, on the CPU.
class OAR_API Session {
 public:
  explicit Session(const Model& model, const SessionOptions& options = {});
  Session(Session&& other) noexcept;
  Session& operator=(Session&& other) noexcept;
  ~Session();

  // Returns the results in the order of Model::outputs(). Feeds are read in place, during the
  // call alone. The results borrow the session's memory until its next run or its end, and may be
  // fed to that run; Clone() one to keep it. After an error the session still works.
  const std::vector<Tensor>& Run(std::span<const NamedTensor> feeds,
                                 const RunOptions& options = {});
  const std::vector<Tensor>& Run(std::initializer_list<NamedTensor> feeds = {},
                                 const RunOptions& options = {}) {
    return Run(std::span(feeds.begin(), feeds.size()), options);
  }

  // One of the last run's results, by name. Throws if that run failed, or has no such result.
  const Tensor& Output(std::string_view name) const;
  // The same, but it outlasts later runs and the session. Unlike a Clone() it may not be written,
  // and the large result of a batch is not copied. That one counts against the session's memory for
  // as long as it lives.
  Tensor KeepOutput(std::string_view name) const;

  const Model& model() const;

  // From any thread: makes the run in progress, if there is one, throw kCancelled.
  void Cancel();

  // Gives back the memory that runs have grown, and with it the last results. A session also does
  // so by itself, once 200 runs in a row have needed less than a quarter of it.
  void ReleaseMemory();

  // For people: the steps, kernels, places and memory, with the shapes of the last run if any.
  std::string DescribePlan() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace oar
