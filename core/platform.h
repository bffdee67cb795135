/* All that the core asks of its host. native/ provides it on each system, web/ in wasm. */
#ifndef ISO_PLATFORM_H
#define ISO_PLATFORM_H

#include <isotensor/base.h>
#include <stdatomic.h>

struct kernel_set;

/* The back ends that this CPU can run, fastest first. NULL past the end. */
const struct kernel_set *iso_host_kernels(int index);
/* The value of an ISO_ environment variable, or NULL. */
const char *iso_host_setting(const char *name);
/* A steady clock. */
double iso_host_milliseconds(void);

/* Sets IEEE 754's default rounding and subnormals on this thread, and returns what to restore. */
uint64_t iso_host_enter_float_mode(void);
void iso_host_leave_float_mode(uint64_t saved);

/* Memory for values, aligned to HOST_ALIGNMENT, or NULL; 0 bytes is a size like any other.
 * Small objects use malloc. */
enum { HOST_ALIGNMENT = 64 };
void *iso_host_allocate(size_t bytes);
void iso_host_release(void *memory, size_t bytes);
/* Whether the host keeps a released block of this size for reuse. */
bool iso_host_reuses(size_t bytes);
/* Gives the system the released memory that the host has kept for reuse, if it keeps any. */
void iso_host_trim(void);

/* The CPUs that the process may really use. Quick to call. */
int iso_host_cpu_count(void);
/* Has a new thread call iso_pool_work(worker), now or later. False if there can be no such thread.
 */
bool iso_host_start_worker(int worker);
/* Sleeps while *word == value; it may also return early. */
void iso_host_wait(atomic_uint *word, unsigned value);
void iso_host_wake_all(atomic_uint *word);
/* One pointer for each thread that calls the library, NULL at first. Workers do not ask for it. */
void *iso_host_thread_value(void);
void iso_host_set_thread_value(void *value);
/* One turn of a busy wait. */
void iso_host_pause(void);
/* Lets another thread have this CPU, where the host can. */
void iso_host_yield(void);

/* Paths are UTF-8. Any of these may stand between their parts, and the core itself writes "/". */
#ifdef _WIN32
#define HOST_SEPARATORS "/\\"
#else
#define HOST_SEPARATORS "/"
#endif

/* Files. A call gives a handle or 0 when it succeeds, and a negative error when it fails: one of
 * these, or any lower number of the host's own. */
enum { HOST_MISSING = -1, HOST_IS_FOLDER = -2, HOST_EXISTS = -3 };
/* Writes the cause of the latest error of that number, such as "No space left on device". */
void iso_host_describe_error(int error, char *text, size_t capacity);

/* Opens a regular file for reading, through symbolic links, and never waits on a pipe. */
int iso_host_open(const char *path, int64_t *size);
/* Reads all `size` bytes or fails. */
int iso_host_read(int file, int64_t offset, void *data, size_t size);
/* Tells that `tensor` has these bytes of the file, at `data`. A host that holds the file in memory
 * may free them there, and read them from a copy of the handle until no file is open. */
void iso_host_note_tensor(int file, int64_t offset, const void *data, size_t size,
                          const void *tensor);
/* Opens a file that does not exist yet for writing. It is meant to be renamed to `replaces`: if
 * that exists it must be a regular file, and the new one gets its permissions. */
int iso_host_create(const char *path, const char *replaces);
/* Appends all `size` bytes or fails. */
int iso_host_write(int file, const void *data, size_t size);
/* Returns once what was written to a file, or renamed in a folder, would survive a power cut. */
int iso_host_sync(int file);
void iso_host_close(int file);
/* 1 if both handles are of one file, whatever it is called by now, and otherwise 0. */
int iso_host_is_same_file(int file, int other);

/* 1 if the last part of the path is a symbolic link, or on Windows a junction; otherwise 0. */
int iso_host_is_link(const char *path);
/* Writes the absolute path of what exists at `path`, without links, and with "/" between parts. */
int iso_host_resolve(const char *path, char *resolved, size_t capacity);

/* With NO_LOCK, a handle for iso_host_sync. Otherwise, where the host has locks, this waits for one
 * and holds it until the same thread closes the handle. */
typedef enum folder_lock { NO_LOCK, SHARED_LOCK, EXCLUSIVE_LOCK } folder_lock;
int iso_host_open_folder(const char *path, folder_lock lock);
/* Makes one level. HOST_EXISTS if anything has that name. */
int iso_host_make_folder(const char *path);
/* Writes the name of any one thing in the folder. HOST_MISSING if there is none. */
int iso_host_find_entry(const char *folder, char *name, size_t capacity);
/* Atomic, and replaces a file at `to`. */
int iso_host_rename(const char *from, const char *to);
/* A file, or a folder with all that it holds. Follows no link; a missing path is no error. */
int iso_host_remove(const char *path);
/* Fails unless the folder is empty. */
int iso_host_remove_folder(const char *path);

/* Raw deflate (RFC 1951). NULL when memory is short. */
typedef struct host_inflater host_inflater;
host_inflater *iso_host_inflater_new(void);
/* Lends the next input, until iso_host_inflate has given 0. */
void iso_host_inflater_feed(host_inflater *inflater, const void *data, size_t size);
/* The number of bytes written: 0 when the input so far yields no more, or one of these. */
enum { INFLATE_DAMAGED = -1, INFLATE_NO_MEMORY = -2 };
ptrdiff_t iso_host_inflate(host_inflater *inflater, void *data, size_t capacity);
void iso_host_inflater_free(host_inflater *inflater);

#endif
