/* The node as a program for POSIX. It also builds for Windows, there without serial ports. */
#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef _WIN32
#include <winsock2.h>
#include <ws2tcpip.h>
#else
#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <termios.h>
#include <unistd.h>
typedef int SOCKET;
#endif

#ifdef __linux__
#include <linux/can.h>
#include <linux/can/raw.h>
#include <net/if.h>
#endif

#include "rig_can.h"
#include "rig_clock.h"
#include "rig_node.h"

#define USAGE                                                                               \
    "usage: rig_node udp PORT [ADDRESS]      on 127.0.0.1 unless ADDRESS says otherwise\n"  \
    "       rig_node serial DEVICE           at the speed that stty gave it; - is stdin\n"  \
    "       rig_node can INTERFACE           SocketCAN\n"                                   \
    "       rig_node can-udp PORT [ADDRESS]  one SocketCAN frame in each datagram\n"

/* SocketCAN's frame, as bytes. A classic one ends after 8 bytes of data. */
#define CAN_DATA_AT 8u
#define CAN_BYTES (CAN_DATA_AT + (RIG_CAN_IS_FD ? 64u : 8u))
#define CAN_FD_FLAGS (RIG_CAN_BIT_RATE_SWITCH ? 0x01u : 0u)
#define CAN_ID_FLAGS (RIG_CAN_IS_EXTENDED ? 0x80000000u : 0u)

struct rig_port {
    SOCKET link;
    enum { FRAMES, SLIP, CAN } framing;
    bool is_udp;
    struct sockaddr_in sender, rig; /* of the latest datagram, and of the latest intact frame */
    rig_slip slip;
    rig_can can;
    rig_watch watch;
};

static void check(bool succeeded, const char *what)
{
    if (!succeeded) {
        perror(what);
        exit(2);
    }
}

uint64_t rig_port_now(rig_port *port)
{
    (void)port;
    return rig_clock_now();
}

static bool wait_for_bytes(const rig_port *port, uint64_t until)
{
    const uint64_t now = rig_clock_now();
    const uint64_t left = (until <= now) ? 0u : (until - now) / 1000u + 1u;
    struct timeval timeout = {0, (left < 999999u) ? (int)left : 999999};
    fd_set readable;

    FD_ZERO(&readable);
    FD_SET(port->link, &readable);
    return select((int)port->link + 1, &readable, NULL, NULL, &timeout) > 0;
}

static size_t read_link(rig_port *port, uint8_t *bytes, unsigned short capacity)
{
    socklen_t size = sizeof port->sender;
    long count;

#ifndef _WIN32
    if (!port->is_udp) {
        errno = EPIPE;
        count = read(port->link, bytes, capacity);
        check(count > 0, "the link closed");
        return (size_t)count;
    }
#endif
    count = recvfrom(port->link, (char *)bytes, capacity, 0, (struct sockaddr *)&port->sender, &size);
    return (count > 0) ? (size_t)count : 0u;
}

/* What cannot be sent is lost, and the rig counts it. */
static bool write_link(const rig_port *port, const uint8_t *bytes, size_t count)
{
#ifndef _WIN32
    if (!port->is_udp) {
        return write(port->link, bytes, count) > 0;
    }
#endif
    return sendto(port->link, (const char *)bytes, (unsigned short)count, 0,
               (const struct sockaddr *)&port->rig, sizeof port->rig) > 0;
}

static bool read_frame(rig_port *port, rig_frame *frame)
{
    uint8_t bytes[CAN_BYTES] = {0u};
    rig_can_frame received;

    if (port->framing == FRAMES) {
        frame->length = read_link(port, frame->bytes, sizeof frame->bytes);
        return true;
    }
    if (port->framing == SLIP) {
        return (read_link(port, bytes, 1u) == 1u) && rig_slip_decode(&port->slip, bytes[0], frame);
    }
    if ((read_link(port, bytes, sizeof bytes) < CAN_DATA_AT) || (bytes[4] > sizeof received.data)) {
        return false;
    }
    memcpy(&received.id, bytes, 4u);
    received.id ^= CAN_ID_FLAGS;
    received.length = bytes[4];
    memcpy(received.data, &bytes[CAN_DATA_AT], sizeof received.data);
    return rig_can_decode(&port->can, &received, frame);
}

bool rig_port_receive(rig_port *port, rig_frame *frame, uint64_t until)
{
    while (wait_for_bytes(port, until)) {
        if (read_frame(port, frame) && rig_frame_intact(frame)) {
            port->rig = port->sender;
            return true;
        }
    }
    return false;
}

void rig_port_send(rig_port *port, const rig_frame *frame)
{
    if (port->framing == FRAMES) {
        write_link(port, frame->bytes, frame->length);
    } else if (port->framing == SLIP) {
        uint8_t line[RIG_MAX_SLIP_BYTES];

        write_link(port, line, rig_slip_encode(frame, line));
    } else {
        rig_can_frame frames[RIG_CAN_MAX_FRAMES];
        const size_t count = rig_can_encode(frame, frames);

        for (size_t i = 0u; i < count; i++) {
            uint8_t bytes[CAN_BYTES] = {0u};
            const uint32_t id = frames[i].id | CAN_ID_FLAGS;

            memcpy(bytes, &id, 4u);
            bytes[4] = frames[i].length;
            bytes[5] = CAN_FD_FLAGS;
            memcpy(&bytes[CAN_DATA_AT], frames[i].data, frames[i].length);
            write_link(port, bytes, sizeof bytes);
        }
    }
}

void rig_port_start_watch(rig_port *port)
{
    rig_watch_start(&port->watch);
}

uint64_t rig_port_stop_watch(rig_port *port)
{
    return rig_watch_stop(&port->watch);
}

void rig_port_reset(rig_port *port)
{
    (void)port;
}

/* Port 0 takes any free one. The line that this prints tells which. */
static bool open_udp(rig_port *port, const char *number, const char *host)
{
    struct sockaddr_in address = {0};
    socklen_t size = sizeof address;
    char *end;
    const unsigned long wanted = strtoul(number, &end, 10);

#ifdef _WIN32
    WSADATA unused;
    check(WSAStartup(MAKEWORD(2, 2), &unused) == 0, "WSAStartup");
#endif
    if ((end == number) || (*end != '\0') || (wanted > 65535u) || (inet_pton(AF_INET, host, &address.sin_addr) != 1)) {
        return false;
    }
    address.sin_family = AF_INET;
    address.sin_port = htons((uint16_t)wanted);
    port->is_udp = true;
    port->link = socket(AF_INET, SOCK_DGRAM, 0);
    check(bind(port->link, (struct sockaddr *)&address, size) == 0, host);
    check(getsockname(port->link, (struct sockaddr *)&address, &size) == 0, host);
    printf("listening on %s:%u\n", host, (unsigned)ntohs(address.sin_port));
    return fflush(stdout) == 0;
}

static bool open_link(rig_port *port, const char *kind, const char *name, const char *host)
{
    port->framing = (strncmp(kind, "can", 3u) == 0) ? CAN : FRAMES;
    if ((strcmp(kind, "udp") == 0) || (strcmp(kind, "can-udp") == 0)) {
        return open_udp(port, name, host);
    }
#ifndef _WIN32
    if (strcmp(kind, "serial") == 0) {
        struct termios mode;

        port->framing = SLIP;
        port->link = (strcmp(name, "-") == 0) ? STDIN_FILENO : open(name, O_RDWR | O_NOCTTY);
        check((port->link >= 0) && (tcgetattr(port->link, &mode) == 0), name);
        cfmakeraw(&mode);
        mode.c_cflag |= CLOCAL | CREAD;
        check(tcsetattr(port->link, TCSANOW, &mode) == 0, name);
        return true;
    }
#endif
#ifdef __linux__
    if (strcmp(kind, "can") == 0) {
        const struct sockaddr_can address = {.can_family = AF_CAN, .can_ifindex = (int)if_nametoindex(name)};
        const int is_fd = RIG_CAN_IS_FD;

        check(address.can_ifindex != 0, name);
        port->link = socket(PF_CAN, SOCK_RAW, CAN_RAW);
        check(port->link >= 0, name);
        check(setsockopt(port->link, SOL_CAN_RAW, CAN_RAW_FD_FRAMES, &is_fd, sizeof is_fd) == 0, name);
        check(bind(port->link, (const struct sockaddr *)&address, sizeof address) == 0, name);
        return true;
    }
#endif
    return false;
}

int main(int count, char **arguments)
{
    static rig_port port;
    static rig_node node;

    if ((count < 3) || (count > 4) ||
        !open_link(&port, arguments[1], arguments[2], (count == 4) ? arguments[3] : "127.0.0.1")) {
        fputs(USAGE, stderr);
        return 2;
    }
    rig_node_init(&node, &port);
    for (;;) {
        rig_node_poll(&node, RIG_NEVER);
    }
}
