/* client HELLO_FILE NAME PORT, and then one of:
 *   fetch BYTES CONNECTIONS THREADS  fetches BYTES on each of CONNECTIONS, and prints the seconds that all of it took
 *   hold CONNECTIONS                 opens them, prints "open", and checks that each still works when stdin ends
 * It uses CONNECT if https_proxy is set. Any failure ends it, so that a figure never counts failed work. */
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdatomic.h>
#include <time.h>

#include "wire.h"

#define MOST_SECONDS 200

static const char *name, *port;
static char hello[MOST_HELLO_BYTES], tunnel_request[2048];
static size_t hello_bytes;
static struct addrinfo *proxy;
static uint64_t bytes_each;
static atomic_long connections_left;

static struct addrinfo *look_up(const char *host, const char *service) {
    struct addrinfo *found, wanted = {.ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
    require(!getaddrinfo(host, service, &wanted, &found), "look up the name");
    return found;
}

static void encode_base64(const char *text, char *encoded) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t at = 0, length = strlen(text); at < length; at += 3) {
        unsigned char group[3] = {0};
        size_t taken = length - at < 3 ? length - at : 3;
        memcpy(group, text + at, taken);
        unsigned bits = group[0] << 16 | group[1] << 8 | group[2];
        for (size_t digit = 0; digit < 4; digit++)
            *encoded++ = digit <= taken ? digits[bits >> (18 - 6 * digit) & 63] : '=';
    }
    *encoded = 0;
}

static void unquote(char *text) {
    for (char *quoted = text; (*text = *quoted); text++)
        quoted += *quoted == '%' && sscanf(quoted + 1, "%2hhx", (unsigned char *)text) == 1 ? 3 : 1;
}

/* sandbox-runtime starts its relay and the command together. */
static void await_proxy(void) {
    for (int tries_left = 100;; usleep(50000)) {
        int probe = socket(AF_INET, SOCK_STREAM, 0), listens = !connect(probe, proxy->ai_addr, proxy->ai_addrlen);
        close(probe);
        if (listens) return;
        require(--tries_left, "reach the proxy");
    }
}

static void use_proxy(const char *url) {
    char login[768], host[256], service[6], encoded[1025], header[1100] = "";
    if (sscanf(url, "http://%767[^@]@%255[^:]:%5[0-9]", login, host, service) == 3) {
        unquote(login);
        encode_base64(login, encoded);
        snprintf(header, sizeof header, "Proxy-Authorization: Basic %s\r\n", encoded);
    } else {
        require(sscanf(url, "http://%255[^:]:%5[0-9]", host, service) == 2, "read https_proxy");
    }
    proxy = look_up(host, service);
    await_proxy();
    snprintf(tunnel_request, sizeof tunnel_request, "CONNECT %s:%s HTTP/1.1\r\nHost: %s:%s\r\n%s\r\n",
             name, port, name, port, header);
}

static void send_all(int server, const void *data, size_t count) {
    require(send(server, data, count, MSG_NOSIGNAL) == (ssize_t)count, "send");
}

static void ask_for_tunnel(int server) {
    char reply[4096] = "";
    send_all(server, tunnel_request, strlen(tunnel_request));
    for (size_t length = 0; !strstr(reply, "\r\n\r\n");) {
        ssize_t received = recv(server, reply + length, sizeof reply - 1 - length, 0);
        require(received > 0, "read the proxy's answer");
        length += received;
    }
    require(!strncmp(reply + strlen("HTTP/1.1"), " 200", 4), "get a tunnel");
}

static int open_connection(struct order first) {
    struct addrinfo *address = proxy ? proxy : look_up(name, port);
    int on = 1, server = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(server, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    require(!connect(server, address->ai_addr, address->ai_addrlen), "connect");
    if (proxy) ask_for_tunnel(server);
    else freeaddrinfo(address);

    char opening[sizeof hello + sizeof first];
    memcpy(opening, hello, hello_bytes);
    memcpy(opening + hello_bytes, &first, sizeof first);
    send_all(server, opening, hello_bytes + sizeof first);
    return server;
}

static void receive_answer(int server, struct order order) {
    static _Thread_local char block[BLOCK_BYTES];
    while (order.bytes) {
        ssize_t received = recv(server, block, order.bytes < sizeof block ? order.bytes : sizeof block, 0);
        require(received > 0, "receive the whole answer");
        order.bytes -= received;
    }
    if (!order.keep_open) {
        require(recv(server, block, 1, 0) == 0, "see a clean end");
        close(server);
    }
}

static void *keep_fetching(void *unused) {
    struct order order = {.bytes = bytes_each};
    while (connections_left-- > 0) receive_answer(open_connection(order), order);
    return unused;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static void fetch(int thread_count) {
    pthread_t threads[thread_count];
    double started = now();
    for (int at = 0; at < thread_count; at++)
        require(!pthread_create(&threads[at], NULL, keep_fetching, NULL), "start a thread");
    for (int at = 0; at < thread_count; at++) pthread_join(threads[at], NULL);
    printf("%f\n", now() - started);
}

static void hold(int count) {
    int servers[count];
    struct order first = {.bytes = 64 << 10, .keep_open = 1}, last = {.bytes = 1};
    for (int at = 0; at < count; at++) receive_answer(servers[at] = open_connection(first), first);
    puts("open");
    fflush(stdout);
    while (getchar() != EOF) continue;
    for (int at = 0; at < count; at++) {
        send_all(servers[at], &last, sizeof last);
        receive_answer(servers[at], last);
    }
}

int main(int count, char **words) {
    int fetches = count == 8 && !strcmp(words[4], "fetch");
    require(fetches || (count == 6 && !strcmp(words[4], "hold")), "read the arguments");
    alarm(MOST_SECONDS);
    allow_many_files();
    FILE *file = fopen(words[1], "rb");
    require(file && (hello_bytes = fread(hello, 1, sizeof hello, file)), "read the hello");
    name = words[2];
    port = words[3];
    if (getenv("https_proxy")) use_proxy(getenv("https_proxy"));

    if (fetches) {
        bytes_each = strtoull(words[5], NULL, 10);
        connections_left = atol(words[6]);
        fetch(atoi(words[7]));
    } else {
        hold(atoi(words[5]));
    }
}
