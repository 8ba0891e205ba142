/*
 * The rig's frames on a CAN bus. The model's inputs and outputs travel in the messages of the generated
 * DBC, where any bus tool can read them. The rest of each frame follows in an envelope, whose CRC covers
 * both. A port gives its CAN frames to rig_can_decode, and sends those of rig_can_encode in order.
 */
#ifndef RIG_CAN_H
#define RIG_CAN_H

#include "rig_can_model.h"
#include "rig_frame.h"

#define RIG_CAN_SEGMENT_BYTES 7u
/* The longest envelope is that of a piece of the parameters. */
#define RIG_CAN_MAX_SEGMENTS ((RIG_HEADER_BYTES + RIG_PIECE_BYTES + RIG_CRC_BYTES) / RIG_CAN_SEGMENT_BYTES + 1u)
#define RIG_CAN_MAX_FRAMES (RIG_CAN_RESULT_FRAMES + RIG_CAN_MAX_SEGMENTS)

/* A decoder starts as all zeros. */
typedef struct {
    rig_can_receiver receiver;
    uint8_t input[RIG_INPUT_BYTES]; /* of the latest complete message of inputs */
    rig_frame envelope;
} rig_can;

/* Returns true, and fills `frame`, if this CAN frame ends one. Those of other units are ignored. */
bool rig_can_decode(rig_can *can, const rig_can_frame *received, rig_frame *frame);

/* Returns how many CAN frames it wrote. `frame` is one that the node sent. */
size_t rig_can_encode(const rig_frame *frame, rig_can_frame frames[RIG_CAN_MAX_FRAMES]);

#endif
