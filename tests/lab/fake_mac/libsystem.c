/* The calls of libSystem that glibc lacks. It passes on the rest, such as realpath and shmget. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

unsigned bootstrap_port = 1;

int getpeereid(int fd, uid_t *uid, gid_t *gid) {
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size)) return -1;
    *uid = peer.uid, *gid = peer.gid;
    return 0;
}

/* The fake launchctl has systemd hold the sockets, and lists their names in the same order. */
int launch_activate_socket(const char *name, int **fds, size_t *count) {
    char *names = getenv("SOCKET_NAMES");
    if (!names) return ESRCH;
    *fds = malloc(strlen(names) * sizeof(int)), *count = 0;
    int fd = 3;
    for (char *each = strtok(strdup(names), ":"); each; each = strtok(NULL, ":"), fd++)
        if (!strcmp(each, name)) (*fds)[(*count)++] = fd;
    return *count ? 0 : ENOENT;
}

int sandbox_check(pid_t pid, const char *operation, int filter) {
    char line[128];
    long soft = 0;
    sprintf(line, "/proc/%d/limits", pid);
    FILE *limits = fopen(line, "r");
    if (!limits) return -1;
    while (fgets(line, sizeof line, limits)) sscanf(line, "Max msgqueue size %ld", &soft);
    fclose(limits);
    return soft == 1;
}

int proc_pidpath(pid_t pid, char *path, unsigned size) { return strlen(strcpy(path, "/a/program")); }

/* Has startup.py decide. */
int bootstrap_look_up(unsigned port, const char *name, unsigned *found) {
    int (*take)(void) = dlsym(RTLD_DEFAULT, "PyGILState_Ensure");
    int (*audit)(const char *, const char *, ...) = dlsym(RTLD_DEFAULT, "PySys_Audit");
    void (*clear)(void) = dlsym(RTLD_DEFAULT, "PyErr_Clear"), (*give)(int) = dlsym(RTLD_DEFAULT, "PyGILState_Release");
    int state = take(), refused = audit("mach-lookup", "s", name);
    clear();
    give(state);
    return refused ? 1100 : 0;
}
