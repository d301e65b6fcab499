/* A connection starts with a TLS hello, for a proxy to inspect. Requests and plain answers follow. */
#include <errno.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#define BLOCK_BYTES (256 << 10)
#define MOST_HELLO_BYTES 4096

struct order {
    uint64_t bytes;
    /* Otherwise the server closes first, so that TIME_WAIT never uses up the host's ports. */
    uint64_t keep_open;
};

static void require(int holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "Could not %s (last error: %s).\n", what, strerror(errno));
        exit(1);
    }
}

static void allow_many_files(void) {
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
}
