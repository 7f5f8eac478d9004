#include "tests/support/test_device.h"

#include <sys/mman.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <vector>

#include "platform/cuda/stream.h"
#include "tests/support/emulated_libraries.h"

namespace oar::testing {
namespace {

void Require(bool holds, const char* broken) {
  if (holds) return;
  std::fprintf(stderr, "test device: %s\n", broken);
  std::abort();
}

// One reserved range of addresses, in which allocations lie between guards.
class DeviceMemory {
 public:
  static DeviceMemory& Get() {
    static auto* memory = new DeviceMemory;  // Outlives every static that holds a buffer.
    return *memory;
  }

  // While one of these lives, the memory can be touched.
  class Access {
   public:
    Access() : lock_(Get().mutex_) { Get().Protect(PROT_READ | PROT_WRITE); }
    Access(const Access&) = delete;
    ~Access() { Get().Protect(PROT_NONE); }

   private:
    std::lock_guard<std::mutex> lock_;
  };

  void* Allocate(size_t bytes) {
    const Access access;
    if (bytes > kCapacity) return nullptr;
    size_t start = kGuard;
    for (const auto& [offset, size] : blocks_) {
      if (start + bytes + 2 * kGuard <= offset) break;
      start = (offset + size + 3 * kGuard - 1) / kGuard * kGuard;
    }
    if (start + bytes + kGuard > kCapacity) return nullptr;
    blocks_[start] = bytes;
    in_use_ = std::max(in_use_, start + bytes + kGuard);
    Protect(PROT_READ | PROT_WRITE);
    std::memset(base_ + start - kGuard, kPoison, bytes + 2 * kGuard);
    return base_ + start;
  }

  void Free(void* memory) {
    const Access access;
    const auto block = blocks_.find(static_cast<uint8_t*>(memory) - base_);
    Require(block != blocks_.end(), "freed memory that it did not allocate");
    for (const size_t guard : {block->first - kGuard, block->first + block->second}) {
      Require(std::count(base_ + guard, base_ + guard + kGuard, kPoison) == kGuard,
              "a kernel wrote outside its buffer");
    }
    blocks_.erase(block);
  }

  // Within one allocation. The caller has Access.
  bool Holds(const void* memory, size_t bytes) const {
    const size_t offset = reinterpret_cast<uintptr_t>(memory) - reinterpret_cast<uintptr_t>(base_);
    auto block = blocks_.upper_bound(offset);
    return block != blocks_.begin() && offset < kCapacity &&
           (--block, offset + bytes <= block->first + block->second);
  }

  TestDeviceCounts counts;

 private:
  static constexpr size_t kCapacity = size_t{2} << 30;
  static constexpr size_t kGuard = 256;
  static constexpr uint8_t kPoison = 0xFF;  // NaN in every float type.

  DeviceMemory()
      : base_(static_cast<uint8_t*>(mmap(nullptr, kCapacity, PROT_NONE,
                                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0))) {
    Require(base_ != MAP_FAILED, "cannot reserve its memory");
  }

  void Protect(int protection) {
    Require(mprotect(base_, in_use_, protection) == 0, "cannot protect its memory");
  }

  uint8_t* base_;
  size_t in_use_ = kGuard;  // qemu refuses to protect an empty range.
  std::map<size_t, size_t> blocks_;
  std::mutex mutex_;
};

struct Recording final : CudaRecording {
  std::vector<std::function<void()>> work;

  void Replay() override {
    const DeviceMemory::Access access;
    ++DeviceMemory::Get().counts.replays;
    for (const auto& item : work) item();
  }
};

class TestStream final : public CudaStream {
 public:
  void* TryAllocate(size_t bytes) override {
    OnHost(&TestDeviceCounts::allocations, [] {});
    return memory_.Allocate(bytes);
  }
  void Free(void* memory) override { memory_.Free(memory); }
  IndexCheck::Fault* fault() override { return &fault_; }

  void Copy(void* to, const void* from, size_t bytes) override {
    Queue([=, this] {
      Require(memory_.Holds(to, bytes) && memory_.Holds(from, bytes), "a copy left device memory");
      std::memcpy(to, from, bytes);
    });
  }
  void Upload(void* to, const void* host, size_t bytes) override {
    OnHost(&TestDeviceCounts::uploads, [&] {
      Require(memory_.Holds(to, bytes) && !memory_.Holds(host, 1),
              "an upload was not from host to device");
      std::memcpy(to, host, bytes);
    });
  }
  void Download(void* host, const void* from, size_t bytes) override {
    OnHost(&TestDeviceCounts::downloads, [&] {
      Require(memory_.Holds(from, bytes) && !memory_.Holds(host, 1),
              "a download was not from device to host");
      std::memcpy(host, from, bytes);
    });
  }
  void Synchronize() override {
    OnHost(&TestDeviceCounts::synchronizations, [] {});
  }

  void Launch(const internal::Launch& launch, LaunchShape shape) override {
    constexpr size_t kLargestArguments = 4096;
    Require(launch.functor_size + sizeof launch.count <= kLargestArguments,
            "a functor is too large");
    Require(shape.blocks > 0 && shape.threads_per_block > 0 && shape.threads_per_block <= 1024,
            "a launch has an impossible shape");
    alignas(16) std::array<std::byte, kLargestArguments> functor{};
    std::memcpy(functor.data(), launch.functor, launch.functor_size);
    Queue([functor, launch, threads = int64_t{shape.blocks} * shape.threads_per_block] {
      alignas(16) const std::array arguments = functor;
      // Backward, so that a functor that relies on the order of threads goes wrong.
      for (int64_t thread = threads; thread-- > 0;)
        launch.emulate(arguments.data(), launch.count, thread, threads);
    });
  }
  void Gemm(const GemmCall& call) override {
    Queue([call] { EmulateGemm(call); });
  }
  bool Convolve(const ConvolutionCall& call) override {
    if (test_device_troubles.has_no_convolution_algorithm) return false;
    Queue([call] { EmulateConvolution(call); });
    return true;
  }
  void AllowTf32(bool /*allow*/) override {}

  std::unique_ptr<CudaRecording> Record(const std::function<void()>& queue_work) override {
    recording_ = std::make_unique<Recording>();
    try {
      queue_work();
    } catch (...) {
      recording_ = nullptr;
      throw;
    }
    if (test_device_troubles.spoils_recordings) recording_ = nullptr;
    return std::move(recording_);
  }

 private:
  template <class Work>
  void Queue(const Work& work) {
    if (recording_) {
      recording_->work.emplace_back(work);
      return;
    }
    const DeviceMemory::Access access;
    ++memory_.counts.launches;
    work();
  }

  template <class Work>
  void OnHost(int64_t TestDeviceCounts::*count, const Work& work) {
    Require(!recording_, "the host was involved in work that is being recorded");
    const DeviceMemory::Access access;
    ++(memory_.counts.*count);
    work();
  }

  DeviceMemory& memory_ = DeviceMemory::Get();
  IndexCheck::Fault fault_{};
  std::unique_ptr<Recording> recording_;
};

}  // namespace

void InstallTestDevice() {
  ActiveCudaStreamFactory() = [](int index) -> std::shared_ptr<CudaStream> {
    if (index != 0)
      Fail(ErrorCode::kDevice, "cuda:", index, " does not exist: the number of GPUs is 1");
    return std::make_shared<TestStream>();
  };
}

TestDeviceCounts TestDeviceCountsNow() {
  const DeviceMemory::Access access;
  return DeviceMemory::Get().counts;
}

}  // namespace oar::testing
