// Preloaded into the benchmark, where it counts every contender's syncs and file writes, and can slow each sync.
//
// A sync is a call of fsync or fdatasync, or a write to a file that was opened with O_SYNC or O_DSYNC.
// `Disk.kt` reads and writes the exported variables.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

_Atomic int64_t shim_sync_count;
_Atomic int64_t shim_written_bytes;
// No sync returns sooner than this. A child process takes its value from the environment.
_Atomic int64_t shim_min_sync_micros;

static constexpr int64_t NANOS_PER_SECOND = 1'000'000'000;

// Declares `next`, the C library's function `name`. A wrapper can be called before this library's constructor.
#define DECLARE_NEXT(name)                                                                                             \
    static typeof(name) *_Atomic next;                                                                                 \
    if (next == nullptr) next = dlsym(RTLD_NEXT, #name)

[[gnu::constructor]] static void read_environment() {
    const char *micros = getenv("SHIM_MIN_SYNC_MICROS");
    shim_min_sync_micros = micros == nullptr ? 0 : strtoll(micros, nullptr, 10);
}

static int64_t read_clock_nanos() {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * NANOS_PER_SECOND + now.tv_nsec;
}

static void finish_sync(int64_t start_nanos) {
    shim_sync_count++;
    if (shim_min_sync_micros == 0) return;
    const int64_t end_nanos = start_nanos + shim_min_sync_micros * 1000;
    const struct timespec end = {.tv_sec = end_nanos / NANOS_PER_SECOND, .tv_nsec = end_nanos % NANOS_PER_SECOND};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, nullptr) == EINTR) {}
}

int fsync(int descriptor) {
    DECLARE_NEXT(fsync);
    const int64_t start_nanos = read_clock_nanos();
    const int result = next(descriptor);
    finish_sync(start_nanos);
    return result;
}

int fdatasync(int descriptor) {
    DECLARE_NEXT(fdatasync);
    const int64_t start_nanos = read_clock_nanos();
    const int result = next(descriptor);
    finish_sync(start_nanos);
    return result;
}

// No contender calls this on a file that has O_DSYNC, so SQLite's many small writes need no further system call.
ssize_t pwrite64(int descriptor, const void *bytes, size_t count, off64_t offset) {
    DECLARE_NEXT(pwrite64);
    const ssize_t result = next(descriptor, bytes, count, offset);
    if (result > 0) shim_written_bytes += result;
    return result;
}

ssize_t pwrite(int descriptor, const void *bytes, size_t count, off_t offset) {
    return pwrite64(descriptor, bytes, count, offset);
}

ssize_t write(int descriptor, const void *bytes, size_t count) {
    DECLARE_NEXT(write);
    const int64_t start_nanos = read_clock_nanos();
    const ssize_t result = next(descriptor, bytes, count);
    // After a write, only a file has a positive offset: a socket or a pipe has none, and an eventfd stays at 0.
    if (result > 0 && descriptor > STDERR_FILENO && lseek(descriptor, 0, SEEK_CUR) > 0) {
        shim_written_bytes += result;
        if (fcntl(descriptor, F_GETFL) & O_DSYNC) finish_sync(start_nanos);
    }
    return result;
}
