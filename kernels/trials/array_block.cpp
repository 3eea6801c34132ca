#include "kernels/trials/array_block.h"

namespace parsimony {

ArrayBlock::ArrayBlock(const Access& access) {
  std::vector<Access::Bytes> arrays = access.bytes();
  std::ranges::sort(arrays, {}, &Access::Bytes::begin);
  for (const Access::Bytes& array : arrays) {
    if (stretches_.empty() || array.begin >= stretches_.back().end)
      stretches_.push_back({array.begin, array.end, array.written});
    stretches_.back().end = std::max(stretches_.back().end, array.end);
    stretches_.back().written |= array.written;
  }
  std::size_t size = sizeof(Line);
  for (const bool written : {true, false}) {
    for (Stretch& stretch : stretches_) {
      if (stretch.written != written) continue;
      stretch.offset = size + stretch.begin % sizeof(Line);
      size = round_up(stretch.offset + (stretch.end - stretch.begin), sizeof(Line)) + sizeof(Line);
    }
    if (written) written_bytes_ = size;
  }
  Line guard{};
  std::ranges::fill(guard.bytes, 0xFF);
  lines_.assign(size / sizeof(Line), guard);
}

std::byte* ArrayBlock::copy_of(std::uintptr_t address) {
  const Stretch& stretch = *std::ranges::upper_bound(stretches_, address, {}, &Stretch::end);
  return &bytes()[stretch.offset + (address - stretch.begin)];
}

}  // namespace parsimony
