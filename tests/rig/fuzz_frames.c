/* For libFuzzer: any bytes into the decoders of each link, and what they give into a node. */
#include <string.h>

#include "fake_port.h"

enum { DATAGRAM, SEALED, SLIP, CAN, WAYS };

/* The input is a series of pieces: the way in, a length, and that many bytes. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    rig_port port = {0};
    rig_slip slip = {0};
    rig_can can = {0};
    rig_node node;

    rig_node_init(&node, &port);
    while ((size >= 2u) && (size - 2u >= data[1])) {
        const uint8_t way = data[0] % WAYS, length = data[1], *const bytes = &data[2];
        rig_frame *const frame = &port.incoming;

        port.now += (uint64_t)data[0] << 20;
        if (way == SLIP) {
            for (size_t i = 0u; i < length; i++) {
                if (rig_slip_decode(&slip, bytes[i], frame)) {
                    rig_node_poll(&node, port.now);
                }
            }
        } else if ((way == CAN) && (length >= 5u)) {
            rig_can_frame received = {rig_get32(bytes), bytes[4], {0u}};

            memcpy(received.data, &bytes[5], (length - 5u < sizeof received.data) ? length - 5u : sizeof received.data);
            (void)rig_can_decode(&can, &received, frame);
        } else if (length <= RIG_MAX_FRAME_BYTES) {
            memcpy(frame->bytes, bytes, frame->length = length);
            if ((way == SEALED) && (length >= RIG_CRC_BYTES)) { /* a fuzzer seldom finds a CRC */
                rig_put(&frame->bytes[length - RIG_CRC_BYTES], 4u, rig_crc32(bytes, length - RIG_CRC_BYTES));
            }
        }
        CHECK(frame->length <= RIG_MAX_FRAME_BYTES);
        rig_node_poll(&node, port.now);
        data += 2u + length;
        size -= 2u + length;
    }
    return 0;
}
