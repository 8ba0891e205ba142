/* The probe's input and output, for any C library. */
#include <stdio.h>
#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#endif

#include "probe-stream.h"

size_t stream_read(unsigned char *bytes, size_t size)
{
    return fread(bytes, 1u, size, stdin);
}

size_t stream_write(const unsigned char *bytes, size_t size)
{
    return fwrite(bytes, 1u, size, stdout);
}

int main(void)
{
#ifdef _WIN32
    _setmode(_fileno(stdin), _O_BINARY);
    _setmode(_fileno(stdout), _O_BINARY);
#endif
    return stream_play();
}
