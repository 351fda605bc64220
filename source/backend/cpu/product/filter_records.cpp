// The part of Filters that reads weights of a block type.
#include "backend/cpu/product/filters.h"

namespace linnet::cpu {

const std::byte* Filters::first_record(int64_t filter) const {
  return memory_[kValues] + first_weight(0, filter) / records_->record_length * records_->record_bytes;
}

void Filters::read_record_integers(int64_t filter, int8_t* to) const {
  records_->read_signed(first_record(filter), depth_, to);
}

void Filters::read_record_terms(int64_t filter, const PanelShape& shape, float* terms, int64_t stride) const {
  const BlockType type = *records_;
  const int blocks = type.record_length / type.block_length;
  const bool steps = shape.terms == PanelShape::kSteps;
  float* factors = terms + 2 * shape.blocks * stride;
  const std::byte* record = first_record(filter);
  // The commonest records are one block that starts with its scale. The first token waits for this loop.
  if (blocks == 1 && !type.has_offsets && !steps && !shape.has_zero_points) {
    for (int64_t k = 0; k < depth_;
         k += type.record_length, record += type.record_bytes, terms += 2 * stride) {
      uint16_t scale = 0;
      std::memcpy(&scale, record, sizeof scale);
      terms[0] = from_float16(scale);
      terms[stride] = 0;
    }
    return;
  }
  for (int64_t k = 0; k < depth_; k += type.record_length, record += type.record_bytes) {
    const BlockType::Terms given = type.terms(record);
    const float scale = from_float16(given.scale);
    const float offset = type.has_offsets ? from_float16(given.offset) : 0;
    if (steps) {
      factors[0] = scale;
      factors[stride] = offset;
      factors += 2 * stride;
    }
    for (int block = 0; block < blocks; ++block, terms += 2 * stride) {
      float own_scale = static_cast<float>(given.scale_steps[block]) * (steps ? 1 : scale);
      float second = static_cast<float>(given.offset_steps[block]) * (steps ? 1 : offset);
      if (shape.has_zero_points) {
        // A scale of 0 would lose the offset. One this small gives the offset alone, once it is rounded.
        if (own_scale == 0) own_scale = second * 0x1p-40F;
        second = own_scale == 0 ? 0 : -second / own_scale - static_cast<float>(type.middle());
      }
      terms[0] = own_scale;
      terms[stride] = second;
    }
  }
}

}  // namespace linnet::cpu
