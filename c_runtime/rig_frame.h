/*
 * The rig's frames, and their framing on a byte stream. mercygen's docs/protocol.md is the manual.
 *
 *   version (1) | kind (1) | number, such as the step (4) | payload | CRC-32 of all before it (4)
 *
 * Numbers are little-endian. Any bytes at all may be given to the decoders.
 */
#ifndef RIG_FRAME_H
#define RIG_FRAME_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "rig_model.h"

#define RIG_VERSION 2u

/* From the rig. */
#define RIG_START 0x01u
#define RIG_PACE 0x02u
#define RIG_INPUT 0x03u
#define RIG_RESET 0x04u
#define RIG_TUNE 0x05u
#define RIG_APPLY 0x06u
/* From the node. */
#define RIG_IDENTITY 0x81u
#define RIG_ANSWER 0x83u
#define RIG_VALUES 0x85u

#define RIG_HEADER_BYTES 6u
#define RIG_CRC_BYTES 4u
#define RIG_PACE_BYTES 8u
#define RIG_IDENTITY_BYTES 8u
/* The parameters travel in pieces of at most this size. */
#define RIG_PIECE_BYTES 64u
/* An answer's payload is seven numbers, then the outputs. */
#define RIG_ORIGIN_AT 0u
#define RIG_LOST_AT 4u
#define RIG_HISTORY_AT 8u
#define RIG_STEP_TIME_AT 12u
#define RIG_FINGERPRINT_AT 16u
#define RIG_TUNED_AT 20u
#define RIG_CHANGES_AT 24u
#define RIG_STATUS_BYTES 28u
#define RIG_ANSWER_BYTES (RIG_STATUS_BYTES + RIG_OUTPUT_BYTES)
#define RIG_LARGER(first, second) (((first) > (second)) ? (first) : (second))
#define RIG_MAX_PAYLOAD_BYTES RIG_LARGER(RIG_LARGER(RIG_INPUT_BYTES, RIG_ANSWER_BYTES), RIG_PIECE_BYTES)
#define RIG_MAX_FRAME_BYTES (RIG_HEADER_BYTES + RIG_MAX_PAYLOAD_BYTES + RIG_CRC_BYTES)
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

/* Two's complement, in at most four bytes. */
static inline int64_t rig_get_signed(const uint8_t *bytes, size_t count)
{
    const uint64_t sign = (uint64_t)1u << (8u * count - 1u);

    return (int64_t)(rig_get(bytes, count) ^ sign) - (int64_t)sign;
}

typedef union {
    float real;
    uint32_t bits;
} rig_float32;

typedef union {
    double real;
    uint64_t bits;
} rig_float64;

static inline float rig_get_float32(const uint8_t *bytes)
{
    return (rig_float32){.bits = rig_get32(bytes)}.real;
}

static inline double rig_get_float64(const uint8_t *bytes)
{
    return (rig_float64){.bits = rig_get(bytes, 8u)}.real;
}

static inline void rig_put_float32(uint8_t *bytes, float real)
{
    rig_put(bytes, 4u, (rig_float32){.real = real}.bits);
}

static inline void rig_put_float64(uint8_t *bytes, double real)
{
    rig_put(bytes, 8u, (rig_float64){.real = real}.bits);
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
