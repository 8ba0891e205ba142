#include "rig_can.h"

#define LAST_SEGMENT 0x80u

static void append(rig_frame *frame, const uint8_t *bytes, size_t count)
{
    for (size_t i = 0u; (i < count) && (frame->length < RIG_MAX_FRAME_BYTES); i++) {
        frame->bytes[frame->length++] = bytes[i];
    }
}

bool rig_can_decode(rig_can *can, const rig_can_frame *received, rig_frame *frame)
{
    rig_frame *const envelope = &can->envelope;

    if (received->id != RIG_CAN_TO_NODE_ID) {
        rig_can_unpack_input(&can->receiver, received, can->input);
        return false;
    }
    if ((received->length < 1u) || (received->length > 1u + RIG_CAN_SEGMENT_BYTES)) {
        return false;
    }
    /* A segment that is lost or out of order leaves a frame with the wrong CRC. */
    if ((received->data[0] & ~LAST_SEGMENT) == 0u) {
        envelope->length = 0u;
    }
    append(envelope, &received->data[1], received->length - 1u);
    if (((received->data[0] & LAST_SEGMENT) == 0u) || (envelope->length < RIG_HEADER_BYTES)) {
        return false;
    }
    frame->length = 0u;
    append(frame, envelope->bytes, RIG_HEADER_BYTES);
    append(frame, can->input, (envelope->bytes[1] == RIG_INPUT) ? RIG_INPUT_BYTES : 0u);
    append(frame, &envelope->bytes[RIG_HEADER_BYTES], envelope->length - RIG_HEADER_BYTES);
    return true;
}

size_t rig_can_encode(const rig_frame *frame, rig_can_frame frames[RIG_CAN_MAX_FRAMES])
{
    const bool is_answer = frame->bytes[1] == RIG_ANSWER;
    const uint32_t step = rig_get32(&frame->bytes[2]);
    const size_t crc_at = frame->length - RIG_CRC_BYTES;
    size_t count = 0u;
    rig_frame envelope;

    if (is_answer) {
        count = rig_can_pack_answer(step, &frame->bytes[RIG_HEADER_BYTES], frames);
    } else if (frame->bytes[1] == RIG_IDENTITY) {
        count = rig_can_pack_identity(step, frames);
    }
    envelope.length = 0u;
    append(&envelope, frame->bytes, is_answer ? crc_at - RIG_OUTPUT_BYTES : crc_at);
    append(&envelope, &frame->bytes[crc_at], RIG_CRC_BYTES);
    for (size_t at = 0u, index = 0u; at < envelope.length; index++) {
        rig_can_frame *const segment = &frames[count++];

        segment->id = RIG_CAN_TO_RIG_ID;
        segment->length = 1u;
        while ((segment->length <= RIG_CAN_SEGMENT_BYTES) && (at < envelope.length)) {
            segment->data[segment->length++] = envelope.bytes[at++];
        }
        segment->data[0] = (uint8_t)(index | ((at == envelope.length) ? LAST_SEGMENT : 0u));
    }
    return count;
}
