// Preloaded, this makes the disk look like ext3 or NFSv3, which cannot reserve space. With LOSE_WRITES set,
// the first write that the MPI library makes in each process loses its first half, and reports success.

#define _GNU_SOURCE
#include <errno.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

int fallocate(int file, int mode, off_t offset, off_t length) {
    errno = EOPNOTSUPP;
    return -1;
}

// Open MPI writes with `pwritev`, or with `pwrite` if the bytes lie together. Alfven calls neither name.
ssize_t pwrite(int file, const void *bytes, size_t count, off_t offset) {
    static int has_lost;
    size_t lost = getenv("LOSE_WRITES") && !has_lost++ ? count / 2 : 0;
    ssize_t written = pwrite64(file, (const char *)bytes + lost, count - lost, offset + lost);
    return written < 0 ? written : written + (ssize_t)lost;
}

ssize_t pwritev(int file, const struct iovec *pieces, int count, off_t offset) {
    ssize_t total = 0;
    for (int piece = 0; piece < count; piece++) {
        ssize_t written = pwrite(file, pieces[piece].iov_base, pieces[piece].iov_len, offset + total);
        if (written < 0) return total > 0 ? total : written;
        total += written;
        if ((size_t)written < pieces[piece].iov_len) break;
    }
    return total;
}
