/*
 * The rig's frames, and their framing on a byte stream. mercygen's docs/protocol.md is the manual.
 *
 *   version (1) | kind (1) | step (4) | payload | CRC-32 of all before it (4)
 *
 * Numbers are little-endian. Any bytes at all may be given to the decoders.
 */
#ifndef RIG_FRAME_H
#define RIG_FRAME_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "rig_model.h"

#define RIG_VERSION 1u

/* From the rig. */
#define RIG_START 0x01u
#define RIG_PACE 0x02u
#define RIG_INPUT 0x03u
#define RIG_RESET 0x04u
/* From the node. */
#define RIG_IDENTITY 0x81u
#define RIG_ANSWER 0x83u

#define RIG_HEADER_BYTES 6u
#define RIG_CRC_BYTES 4u
#define RIG_PACE_BYTES 8u
#define RIG_IDENTITY_BYTES 4u
/* An answer's payload is four numbers, then the outputs. */
#define RIG_ORIGIN_AT 0u
#define RIG_LOST_AT 4u
#define RIG_HISTORY_AT 8u
#define RIG_STEP_TIME_AT 12u
#define RIG_STATUS_BYTES 16u
#define RIG_ANSWER_BYTES (RIG_STATUS_BYTES + RIG_OUTPUT_BYTES)
/* An answer is the longest frame: it outgrows an input even with the two outputs that every model has. */
#define RIG_MAX_FRAME_BYTES (RIG_HEADER_BYTES + RIG_ANSWER_BYTES + RIG_CRC_BYTES)
#define RIG_MAX_SLIP_BYTES (2u * RIG_MAX_FRAME_BYTES + 2u)

typedef struct {
    size_t length;
    uint8_t bytes[RIG_MAX_FRAME_BYTES];
} rig_frame;

static inline uint64_t rig_get(const uint8_t *bytes, size_t count)
{
    uint64_t value = 0u;

    for (size_t i = count; i > 0u; i--) {
        value = (value << 8) | bytes[i - 1u];
    }
    return value;
}

static inline uint32_t rig_get32(const uint8_t *bytes)
{
    return (uint32_t)rig_get(bytes, 4u);
}

static inline void rig_put(uint8_t *bytes, size_t count, uint64_t value)
{
    for (size_t i = 0u; i < count; i++) {
        bytes[i] = (uint8_t)value;
        value >>= 8;
    }
}

uint32_t rig_crc32(const uint8_t *bytes, size_t count);

/* Put the header and the checksum around the payload, which is already in its place. */
void rig_frame_seal(rig_frame *frame, uint8_t kind, uint32_t step, size_t payload_bytes);

/* Whether the frame is long enough and has the right checksum. That holds in every version. */
bool rig_frame_intact(const rig_frame *frame);

/* SLIP (RFC 1055), for serial lines. A decoder starts as all zeros. */
typedef struct {
    rig_frame frame;
    bool escaped;
    bool overflowed;
} rig_slip;

/* Returns true, and fills `frame`, if this byte ends one. A frame that is too long is dropped. */
bool rig_slip_decode(rig_slip *slip, uint8_t byte, rig_frame *frame);

/* Returns how many bytes it wrote. */
size_t rig_slip_encode(const rig_frame *frame, uint8_t line[RIG_MAX_SLIP_BYTES]);

#endif
