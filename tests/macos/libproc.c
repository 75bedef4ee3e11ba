// Stands in for the three libproc calls and the sysctl that tripline makes, so that its macOS code can run on Linux.
// KERNEL is where .ci/macos has moved /proc. The offsets are those of macOS's <sys/proc_info.h>.

#include <dirent.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { PROC_ALL_PIDS = 1, PROC_PIDLISTFDS = 1, PROC_PIDTBSDINFO = 3, PROC_PIDFDVNODEINFO = 1 };
enum { FDTYPE_VNODE = 1, FDTYPE_PIPE = 6, FREAD = 1, FWRITE = 2, SRUN = 2 };
enum { BSDINFO_SIZE = 136, PBI_STATUS = 4, PBI_START_TVSEC = 120, PBI_START_TVUSEC = 128 };
enum { VNODE_FDINFO_SIZE = 176, FI_OPENFLAGS = 0, VST_DEV = 24, VST_INO = 32 };
// With no buffer, macOS asks for room for this many more items than there are.
enum { SPARE_ITEMS = 20 };

static void put32(void *buffer, int offset, uint32_t value) { memcpy((char *)buffer + offset, &value, 4); }
static void put64(void *buffer, int offset, uint64_t value) { memcpy((char *)buffer + offset, &value, 8); }

static int is_vnode(const struct stat *file) { return !S_ISFIFO(file->st_mode) && !S_ISSOCK(file->st_mode); }

// Lists a folder's numeric names. An item of 8 bytes is a descriptor, whose type follows its number.
static int list(const char *path, int item_size, void *buffer, int size) {
    DIR *folder = opendir(path);
    if (!folder) return 0;
    int used = 0;
    for (struct dirent *entry; (entry = readdir(folder));) {
        if (entry->d_name[0] < '0' || entry->d_name[0] > '9') continue;
        if (buffer && used + item_size > size) break;
        if (buffer) put32(buffer, used, atoi(entry->d_name));
        if (buffer && item_size == 8) {
            struct stat file;
            if (fstatat(dirfd(folder), entry->d_name, &file, 0)) continue;
            put32(buffer, used + 4, is_vnode(&file) ? FDTYPE_VNODE : FDTYPE_PIPE);
        }
        used += item_size;
    }
    closedir(folder);
    return buffer ? used : used + SPARE_ITEMS * item_size;
}

static int bsd_info(int pid, void *buffer, int size) {
    char path[4096], text[1024] = "", state;
    unsigned long long ticks;
    snprintf(path, sizeof path, KERNEL "/%d/stat", pid);
    FILE *file = fopen(path, "r");
    if (!file) return 0;
    char *fields = fgets(text, sizeof text, file) ? strrchr(text, ')') : NULL;
    fclose(file);
    const char *state_and_start = ") %c %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %llu";
    if (!fields || sscanf(fields, state_and_start, &state, &ticks) != 2) return 0;
    if (state == 'Z' || state == 'X' || size < BSDINFO_SIZE) return 0;
    memset(buffer, 0, BSDINFO_SIZE);
    put32(buffer, PBI_STATUS, SRUN);
    put64(buffer, PBI_START_TVSEC, ticks / 100);
    put64(buffer, PBI_START_TVUSEC, ticks % 100 * 10000);
    return BSDINFO_SIZE;
}

int proc_listpids(uint32_t type, uint32_t typeinfo, void *buffer, int size) {
    return type == PROC_ALL_PIDS && typeinfo == 0 ? list(KERNEL, 4, buffer, size) : 0;
}

int proc_pidinfo(int pid, int flavor, uint64_t arg, void *buffer, int size) {
    char path[4096];
    snprintf(path, sizeof path, KERNEL "/%d/fd", pid);
    if (flavor == PROC_PIDLISTFDS) return list(path, 8, buffer, size);
    return flavor == PROC_PIDTBSDINFO && arg == 0 ? bsd_info(pid, buffer, size) : 0;
}

int proc_pidfdinfo(int pid, int fd, int flavor, void *buffer, int size) {
    char path[4096];
    struct stat link, file;
    snprintf(path, sizeof path, KERNEL "/%d/fd/%d", pid, fd);
    if (flavor != PROC_PIDFDVNODEINFO || size < VNODE_FDINFO_SIZE) return 0;
    if (lstat(path, &link) || stat(path, &file) || !is_vnode(&file)) return 0;
    memset(buffer, 0, VNODE_FDINFO_SIZE);
    put32(buffer, FI_OPENFLAGS, (link.st_mode & S_IRUSR ? FREAD : 0) | (link.st_mode & S_IWUSR ? FWRITE : 0));
    put32(buffer, VST_DEV, file.st_dev);
    put64(buffer, VST_INO, file.st_ino);
    return VNODE_FDINFO_SIZE;
}

// KERN_PROCARGS2 gives the number of words, the executable's path, padding, the words, and then the variables.
int sysctl(const int *name, unsigned length, void *old, size_t *size, void *new, size_t new_size) {
    enum { CTL_KERN = 1, KERN_PROCARGS2 = 49 };
    static const char path_and_padding[] = "/bin/program\0\0", variables[] = "A=1\0-p";
    if (length != 3 || name[0] != CTL_KERN || name[1] != KERN_PROCARGS2 || new || new_size) return -1;
    char path[4096], *words = (char *)old + 4 + sizeof path_and_padding;
    snprintf(path, sizeof path, KERNEL "/%d/cmdline", name[2]);
    FILE *file = fopen(path, "r");
    if (!file) return -1;
    size_t used = fread(words, 1, *size / 2, file);
    fclose(file);
    uint32_t count = 0;
    for (size_t at = 0; at < used; at++) count += !words[at];
    put32(old, 0, count);
    memcpy((char *)old + 4, path_and_padding, sizeof path_and_padding);
    memcpy(words + used, variables, sizeof variables);
    *size = words + used + sizeof variables - (char *)old;
    return 0;
}
