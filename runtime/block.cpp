#include "sinter/runtime/block.h"

#include "sinter/runtime/memory.h"

namespace sinter {

Status Block::grow(std::int64_t bytes, bool exact) {
  if (bytes <= size_) return {};
  const std::int64_t ample = size_ + size_ / 2;
  release();
  if ((!exact && ample > bytes && try_allocate(ample)) || try_allocate(bytes)) return {};
  return Status(Status::Code::out_of_memory, "out of memory: cannot allocate ")
         << bytes << " bytes of scratch";
}

bool Block::try_allocate(std::int64_t bytes) {
  try {
    data_ = static_cast<std::byte*>(allocator_ != nullptr ? allocator_->allocate(bytes, kAlignment)
                                                          : sinter::try_allocate(bytes));
  } catch (...) {
    return false;
  }
  if (data_ != nullptr) size_ = bytes;
  return data_ != nullptr;
}

void Block::release() {
  if (data_ == nullptr) return;
  if (allocator_ != nullptr) {
    allocator_->deallocate(data_, size_, kAlignment);
  } else {
    deallocate(data_);
  }
  data_ = nullptr;
  size_ = 0;
}

}  // namespace sinter
