/* A program that plays the script on its standard input, and writes the results to its standard output. */
#ifndef STREAM_H
#define STREAM_H

#include <stddef.h>

/* From the platform. Each moves `size` bytes, or fewer at the end of the stream, and says how many. */
size_t stream_read(unsigned char *bytes, size_t size);
size_t stream_write(const unsigned char *bytes, size_t size);

/* Gives the program's exit status. */
int stream_play(void);

#endif
