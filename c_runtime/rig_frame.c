#include "rig_frame.h"

#define SLIP_END 0xC0u
#define SLIP_ESCAPE 0xDBu
#define SLIP_ESCAPED_END 0xDCu
#define SLIP_ESCAPED_ESCAPE 0xDDu

/* The CRC of Ethernet and zlib, four bits at a time. */
uint32_t rig_crc32(const uint8_t *bytes, size_t count)
{
    static const uint32_t table[16] = {
        0x00000000u, 0x1DB71064u, 0x3B6E20C8u, 0x26D930ACu, 0x76DC4190u, 0x6B6B51F4u, 0x4DB26158u, 0x5005713Cu,
        0xEDB88320u, 0xF00F9344u, 0xD6D6A3E8u, 0xCB61B38Cu, 0x9B64C2B0u, 0x86D3D2D4u, 0xA00AE278u, 0xBDBDF21Cu,
    };
    uint32_t crc = 0xFFFFFFFFu;

    for (size_t i = 0u; i < count; i++) {
        crc ^= bytes[i];
        crc = (crc >> 4) ^ table[crc & 15u];
        crc = (crc >> 4) ^ table[crc & 15u];
    }
    return ~crc;
}

void rig_frame_seal(rig_frame *frame, uint8_t kind, uint32_t step, size_t payload_bytes)
{
    const size_t covered = RIG_HEADER_BYTES + payload_bytes;

    frame->bytes[0] = RIG_VERSION;
    frame->bytes[1] = kind;
    rig_put(&frame->bytes[2], 4u, step);
    rig_put(&frame->bytes[covered], 4u, rig_crc32(frame->bytes, covered));
    frame->length = covered + RIG_CRC_BYTES;
}

bool rig_frame_intact(const rig_frame *frame)
{
    if ((frame->length < RIG_HEADER_BYTES + RIG_CRC_BYTES) || (frame->length > RIG_MAX_FRAME_BYTES)) {
        return false;
    }
    const size_t covered = frame->length - RIG_CRC_BYTES;
    return rig_get32(&frame->bytes[covered]) == rig_crc32(frame->bytes, covered);
}

bool rig_slip_decode(rig_slip *slip, uint8_t byte, rig_frame *frame)
{
    const bool escaped = slip->escaped;

    slip->escaped = byte == SLIP_ESCAPE;
    if (byte == SLIP_END) {
        const bool complete = (slip->frame.length > 0u) && !slip->overflowed;

        if (complete) {
            *frame = slip->frame;
        }
        slip->frame.length = 0u;
        slip->overflowed = false;
        return complete;
    }
    if (slip->frame.length == RIG_MAX_FRAME_BYTES) {
        slip->overflowed = true;
    } else if (escaped) {
        slip->frame.bytes[slip->frame.length++] = (byte == SLIP_ESCAPED_END) ? SLIP_END : SLIP_ESCAPE;
    } else if (byte != SLIP_ESCAPE) {
        slip->frame.bytes[slip->frame.length++] = byte;
    }
    return false;
}

size_t rig_slip_encode(const rig_frame *frame, uint8_t line[RIG_MAX_SLIP_BYTES])
{
    size_t count = 0u;

    line[count++] = SLIP_END; /* ends any noise that came before */
    for (size_t i = 0u; i < frame->length; i++) {
        const uint8_t byte = frame->bytes[i];

        if ((byte == SLIP_END) || (byte == SLIP_ESCAPE)) {
            line[count++] = SLIP_ESCAPE;
            line[count++] = (byte == SLIP_END) ? SLIP_ESCAPED_END : SLIP_ESCAPED_ESCAPE;
        } else {
            line[count++] = byte;
        }
    }
    line[count++] = SLIP_END;
    return count;
}
