/* server ADDRESS PORT: answers requests, with a thread ready for each connection that the benchmark can hold. */
#include <arpa/inet.h>
#include <netinet/tcp.h>

#include "wire.h"

#define THREADS 1100
#define RECORD_HEADER 5

static int listener;
static char block[BLOCK_BYTES];

static int receive(int client, void *into, size_t count) {
    return recv(client, into, count, MSG_WAITALL) == (ssize_t)count;
}

static void answer(int client) {
    unsigned char hello[MOST_HELLO_BYTES];
    if (!receive(client, hello, RECORD_HEADER)) return;
    size_t length = hello[3] << 8 | hello[4];
    if (length > sizeof hello || !receive(client, hello, length)) return;

    struct order order = {.keep_open = 1};
    while (order.keep_open && receive(client, &order, sizeof order)) {
        while (order.bytes) {
            ssize_t sent = send(client, block, order.bytes < sizeof block ? order.bytes : sizeof block, MSG_NOSIGNAL);
            if (sent < 0) return;
            order.bytes -= sent;
        }
    }
}

static void *serve(void *unused) {
    for (;;) {
        int client = accept(listener, NULL, NULL);
        if (client < 0) continue;
        answer(client);
        close(client);
    }
    return unused;
}

int main(int count, char **words) {
    require(count == 3, "read the arguments");
    allow_many_files();
    memset(block, 'x', sizeof block);

    int on = 1;
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(atoi(words[2])), .sin_addr = {inet_addr(words[1])}};
    listener = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    require(!bind(listener, (struct sockaddr *)&address, sizeof address) && !listen(listener, SOMAXCONN), "listen");

    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    for (int started = 1; started < THREADS; started++) {
        pthread_t thread;
        require(!pthread_create(&thread, &small, serve, NULL), "start a thread");
    }
    serve(NULL);
}
