/* Preloaded into a server, so that a test decides when its syncs end, and how.
 * While the file "hold" exists, a sync creates "held" and waits. It fails if "fail" exists. */

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

int fdatasync(int file) {
    if (access("hold", F_OK) == 0) {
        close(creat("held", 0600));
    }
    while (access("hold", F_OK) == 0) {
        usleep(1000);
    }
    if (access("fail", F_OK) == 0) {
        errno = EIO;
        return -1;
    }
    return (int)syscall(SYS_fdatasync, file);
}
