// SPDX-License-Identifier: MIT
/* weftd, as mock guests see it through a socket of the test's own: good ones, and broken ones. */
#include <fcntl.h>
#include <kselftest_harness.h>
#include <libgen.h>
#include <limits.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "support/encode.h"
#include "weft_link.h"

#define MEMORY (8u << 20)
#define PAGE WEFT_LINK_PAGE_SIZE
#define LOAD(field) __atomic_load_n(&(field), __ATOMIC_SEQ_CST)
#define STORE(field, value) __atomic_store_n(&(field), value, __ATOMIC_SEQ_CST)
/* Any wait that never ends is caught by the harness's time limit. */
#define WAIT_UNTIL(condition) \
	while (!(condition))  \
	usleep(1000)

#define MUST(condition)                                                           \
	do {                                                                      \
		if (!(condition)) {                                               \
			fprintf(stderr, "# line %d: %s\n", __LINE__, #condition); \
			abort();                                                  \
		}                                                                 \
	} while (0)

/* The ids of what start_guest() makes. */
enum {
	CODE,
	DATA
};
enum {
	QUICK,
	ENDLESS
};

struct guest {
	int socket, memory, doorbell, interrupt;
	struct weft_link_control *control;
	uint32_t *data;
	uint32_t generation, tail, head;
	uint64_t cookie;
};

static pid_t spawn(const char *const *args)
{
	char self[PATH_MAX] = "", *path;
	pid_t pid = fork();

	MUST(pid >= 0);
	if (pid)
		return pid;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	MUST(readlink("/proc/self/exe", self, sizeof(self) - 1) > 0);
	MUST(asprintf(&path, "%s/../weftd", dirname(self)) > 0);
	MUST(freopen("/dev/null", "w", stdout));
	execv(path, (char *const *)args);
	abort();
}

#define WEFTD(...) spawn((const char *[]){ "weftd", __VA_ARGS__, NULL })

static int exit_status(pid_t pid)
{
	int status;

	MUST(waitpid(pid, &status, 0) == pid);
	return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

/* The first number in one of the files of @pid's main thread that follows @key, or 0. */
static long proc_number(pid_t pid, const char *name, const char *key)
{
	char text[8192] = "";
	int fd;

	snprintf(text, sizeof(text), "/proc/%d/task/%d/%s", pid, pid, name);
	fd = open(text, O_RDONLY);
	memset(text, 0, sizeof(text));
	MUST(fd >= 0 && read(fd, text, sizeof(text) - 1) >= 0 && strstr(text, key));
	close(fd);
	return atol(strstr(text, key) + strlen(key));
}

/* One ivshmem message, which must hold @expected. Returns its descriptor, or -1. */
static int receive(int socket, int64_t expected)
{
	_Alignas(struct cmsghdr) char space[CMSG_SPACE(sizeof(int))];
	int64_t number;
	struct iovec part = { &number, sizeof(number) };
	struct msghdr message = { .msg_iov = &part,
				  .msg_iovlen = 1,
				  .msg_control = space,
				  .msg_controllen = sizeof(space) };
	int fd = -1;

	MUST(recvmsg(socket, &message, 0) == sizeof(number) && number == expected);
	if (CMSG_FIRSTHDR(&message))
		memcpy(&fd, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof(fd));
	return fd;
}

static void wait_for_interrupt(struct guest *guest)
{
	eventfd_t count;

	MUST(poll(&(struct pollfd){ guest->interrupt, POLLIN }, 1, -1) == 1);
	eventfd_read(guest->interrupt, &count);
}

static void wait_for_generation(struct guest *guest)
{
	while (LOAD(guest->control->firmware.generation) == guest->generation)
		wait_for_interrupt(guest);
	guest->generation = LOAD(guest->control->firmware.generation);
}

static void put(struct guest *guest, const void *bytes, uint32_t size)
{
	for (uint32_t i = 0; i < size; i++)
		guest->control->request_ring[guest->tail++ % WEFT_LINK_REQUEST_RING_SIZE] =
			((const uint8_t *)bytes)[i];
}

static void publish(struct guest *guest)
{
	STORE(guest->control->requests.tail, guest->tail);
	if (LOAD(guest->control->requests.wake))
		eventfd_write(guest->doorbell, 1);
}

static uint64_t post(struct guest *guest, uint32_t op, void *message, uint32_t size)
{
	struct weft_link_request *request = message;

	request->size = size;
	request->op = op;
	request->cookie = ++guest->cookie;
	put(guest, message, size);
	publish(guest);
	return request->cookie;
}

/* The fault of the next reply, which must answer @cookie. */
static uint32_t answer(struct guest *guest, uint64_t cookie)
{
	struct weft_link_reply reply;

	while (LOAD(guest->control->replies.tail) == guest->head)
		wait_for_interrupt(guest);
	memcpy(&reply, guest->control->reply_ring + guest->head % WEFT_LINK_REPLY_RING_SIZE,
	       sizeof(reply));
	STORE(guest->control->replies.head, guest->head += sizeof(reply));
	MUST(reply.cookie == cookie);
	return reply.fault.code;
}

#define CALL(guest, op, type, ...)                                               \
	answer(guest, post(guest, op, &(struct weft_link_##type){ __VA_ARGS__ }, \
			   sizeof(struct weft_link_##type)))
#define MAP(guest, buffer, map_flags, address, size)                                            \
	CALL(guest, WEFT_LINK_BUFFER_MAP, buffer_map, { .id = (buffer), .flags = (map_flags) }, \
	     address, size)

/* A job on queue 0 whose seq is its cookie. */
static uint64_t post_job(struct guest *guest, uint32_t program, uint32_t flags, uint64_t offset)
{
	uint64_t storage[16] = { 0 };
	struct weft_link_job job = { { .flags = flags }, guest->cookie + 1, program, 1 };
	const struct weft_link_region region = { DATA, WEFT_LINK_REGION_WRITE, offset, PAGE };

	memcpy(mempcpy(storage, &job, sizeof(job)), &region, sizeof(region));
	return post(guest, WEFT_LINK_JOB, storage, sizeof(job) + sizeof(region));
}

/* Copies word 1 of the data to word 0, @times squared times over. */
static void load_copy(struct guest *guest, uint32_t id, uint32_t times)
{
	struct weft_cmd_view out = DENSE(0, 0, WEFT_CMD_U32, times, times), in;
	struct encoder encoder;

	out.strides[0] = out.strides[1] = 0;
	in = out;
	in.offset = 4;
	encoder_init(&encoder, 1);
	encode_copy(&encoder, out, in);
	memcpy((char *)guest->control + WEFT_LINK_HEAP_OFFSET, encoder.code, encoder.size);
	MUST(!CALL(guest, WEFT_LINK_PROGRAM_LOAD, program_load, { .id = id }, CODE, encoder.size));
	encoder_free(&encoder);
}

/* Starts the generation that was announced, and makes its objects. */
static void start_guest(struct guest *guest, uint32_t flags)
{
	struct weft_link_control *control = guest->control;

	guest->tail = guest->head = 0;
	control->requests = control->replies = (struct weft_link_ring){ .wake = 1 };
	control->driver.version = WEFT_LINK_VERSION;
	control->driver.flags = flags;
	STORE(control->driver.start, guest->generation);
	eventfd_write(guest->doorbell, 1);

	MUST(!MAP(guest, CODE, 0, WEFT_LINK_HEAP_OFFSET, PAGE));
	MUST(!MAP(guest, DATA, 0, WEFT_LINK_HEAP_OFFSET + PAGE, PAGE));
	MUST(!CALL(guest, WEFT_LINK_QUEUE_CREATE, queue_create, { .id = 0 }));
	load_copy(guest, QUICK, 1);
	load_copy(guest, ENDLESS, 1 << 20);
}

static void stop_guest(struct guest *guest)
{
	STORE(guest->control->driver.stop, guest->generation);
	eventfd_write(guest->doorbell, 1);
	wait_for_generation(guest);
}

static void connect_guest(struct guest *guest, const struct sockaddr_un *address)
{
	*guest = (struct guest){ .socket = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0) };
	MUST(!connect(guest->socket, (const struct sockaddr *)address, sizeof(*address)));
	MUST(receive(guest->socket, 0) < 0 && receive(guest->socket, 1) < 0);
	guest->memory = receive(guest->socket, -1);
	guest->control = mmap(NULL, MEMORY, PROT_READ | PROT_WRITE, MAP_SHARED, guest->memory, 0);
	MUST(guest->control != MAP_FAILED && guest->control->firmware.magic == WEFT_LINK_MAGIC);
	guest->doorbell = receive(guest->socket, guest->control->firmware.peer);
	guest->interrupt = receive(guest->socket, 1);
	guest->data = (uint32_t *)((char *)guest->control + WEFT_LINK_HEAP_OFFSET + PAGE);
	wait_for_generation(guest);
	stop_guest(guest);
	start_guest(guest, WEFT_LINK_START_FRESH);
}

static bool computes(struct guest *guest)
{
	uint32_t value = guest->data[1] = guest->data[0] + 1;

	return !answer(guest, post_job(guest, QUICK, 0, 0)) && guest->data[0] == value;
}

FIXTURE(weftd)
{
	char folder[32];
	struct sockaddr_un address;
	pid_t pid;
	struct guest guest, bystander;
};

static void start_weftd(FIXTURE_DATA(weftd) * self, const char *timeout)
{
	const char *path = self->address.sun_path;

	self->pid = WEFTD("--socket", path, "--memory", "8M", "--threads", "1", "--job-timeout-ms",
			  timeout);
	WAIT_UNTIL(!access(path, F_OK));
	connect_guest(&self->guest, &self->address);
	connect_guest(&self->bystander, &self->address);
}

static int stop_weftd(FIXTURE_DATA(weftd) * self, int signal)
{
	pid_t pid = self->pid;

	self->pid = 0;
	kill(pid, signal);
	return exit_status(pid);
}

FIXTURE_SETUP(weftd)
{
	ASSERT_NE(NULL, mkdtemp(strcpy(self->folder, "/tmp/weftd-test-XXXXXX")));
	self->address.sun_family = AF_UNIX;
	snprintf(self->address.sun_path, sizeof(self->address.sun_path), "%s/socket", self->folder);
	start_weftd(self, "100000");
}

/* Whatever the test did, the other VM still works, and weftd leaves nothing behind. */
FIXTURE_TEARDOWN(weftd)
{
	if (self->pid) {
		EXPECT_TRUE(computes(&self->bystander));
		EXPECT_EQ(self->bystander.generation, self->bystander.control->firmware.generation);
		EXPECT_EQ(0, stop_weftd(self, SIGTERM));
	}
	EXPECT_EQ(0, rmdir(self->folder));
}

TEST_F(weftd, wrong_calls)
{
	const char *path = self->address.sun_path;
	char other[64];

	EXPECT_EQ(0, exit_status(WEFTD("--help")));
	EXPECT_EQ(2, exit_status(WEFTD("--threads", "1")));
	EXPECT_EQ(2, exit_status(WEFTD("--socket", path, "--frobnicate")));
	EXPECT_EQ(2, exit_status(WEFTD("--socket", path, "extra")));
	EXPECT_EQ(2, exit_status(WEFTD("--socket", path, "--memory", "12M")));
	EXPECT_EQ(2, exit_status(WEFTD("--socket", path, "--memory", "17179869185G")));
	EXPECT_EQ(2, exit_status(WEFTD("--socket", path, "--threads", "-1")));
	EXPECT_EQ(2, exit_status(WEFTD("--socket", path, "--job-timeout-ms", "0")));
	EXPECT_EQ(1, exit_status(WEFTD("--socket", path)));

	snprintf(other, sizeof(other), "%s/other", self->folder);
	EXPECT_EQ(1, exit_status(WEFTD("--socket", other, "--engine", "abacus")));
	ASSERT_EQ(0, mknod(other, S_IFREG | 0600, 0));
	EXPECT_EQ(1, exit_status(WEFTD("--socket", other)));
	EXPECT_EQ(0, unlink(other));
}

TEST_F(weftd, each_vm_has_its_own_sealed_memory)
{
	struct guest *guest = &self->guest;

	EXPECT_STREQ("cpu", guest->control->firmware.engine.name);
	EXPECT_EQ(100000, guest->control->firmware.job_timeout_ms);
	EXPECT_TRUE(computes(guest));
	EXPECT_EQ(0, self->bystander.data[0]);
	EXPECT_EQ(-1, ftruncate(guest->memory, PAGE));
	EXPECT_EQ(-1, ftruncate(guest->memory, (off_t)2 * MEMORY));
	EXPECT_EQ(-1, fcntl(guest->memory, F_ADD_SEALS, F_SEAL_FUTURE_WRITE));
}

TEST_F(weftd, buffers_are_cleared_when_asked_and_when_freed)
{
	struct guest *guest = &self->guest;

	guest->data[0] = 1;
	EXPECT_EQ(0, CALL(guest, WEFT_LINK_BUFFER_UNMAP, request, .id = DATA));
	EXPECT_EQ(0, guest->data[0]);
	guest->data[0] = guest->data[PAGE / 4] = 1;
	EXPECT_EQ(0, MAP(guest, DATA, WEFT_LINK_MAP_ZERO, WEFT_LINK_HEAP_OFFSET + PAGE, PAGE));
	EXPECT_EQ(0, guest->data[0]);
	EXPECT_EQ(1, guest->data[PAGE / 4]);
	stop_guest(guest);
	start_guest(guest, WEFT_LINK_START_FRESH);
	EXPECT_EQ(0, guest->data[PAGE / 4]);
}

TEST_F(weftd, the_rings_wrap)
{
	/* Jobs are 64 bytes, so after this one of them straddles the end. */
	while (self->guest.tail % 64 == 0)
		CALL(&self->guest, 0, request, 0);
	for (uint32_t i = 0; i < WEFT_LINK_REQUEST_RING_SIZE / 64 + 100; i++)
		ASSERT_TRUE(computes(&self->guest));
}

TEST_F(weftd, bad_requests_are_answered_and_change_nothing)
{
	const uint32_t bad = WEFT_FAULT_MALFORMED, heap = WEFT_LINK_HEAP_OFFSET;
	struct guest *guest = &self->guest;

	EXPECT_EQ(bad, CALL(guest, 0, request, 0));
	EXPECT_EQ(bad, CALL(guest, UINT32_MAX, request, 0));
	EXPECT_EQ(bad, CALL(guest, WEFT_LINK_BUFFER_MAP, request, .id = 9));
	EXPECT_EQ(bad, CALL(guest, WEFT_LINK_JOB, request, .id = 0));
	EXPECT_EQ(bad, CALL(guest, WEFT_LINK_JOB, request, .id = 9));
	EXPECT_EQ(bad, MAP(guest, DATA, WEFT_LINK_MAP_ZERO, heap, PAGE));
	EXPECT_EQ(bad, MAP(guest, WEFT_LINK_MAX_BUFFERS, 0, heap, PAGE));
	EXPECT_EQ(bad, MAP(guest, 9, 2, heap, PAGE));
	EXPECT_EQ(bad, MAP(guest, 9, 0, 0, PAGE));
	EXPECT_EQ(bad, MAP(guest, 9, 0, heap + 16, PAGE));
	EXPECT_EQ(bad, MAP(guest, 9, 0, heap, 0));
	EXPECT_EQ(bad, MAP(guest, 9, 0, MEMORY, PAGE));
	EXPECT_EQ(bad, MAP(guest, 9, 0, heap, -(uint64_t)PAGE));
	EXPECT_EQ(bad, MAP(guest, 9, 0, -(uint64_t)PAGE, heap));
	EXPECT_EQ(WEFT_FAULT_UNSUPPORTED,
		  CALL(guest, WEFT_LINK_BUFFER_ALLOC, buffer_alloc, { .id = 9 }, PAGE));
	EXPECT_EQ(bad, CALL(guest, WEFT_LINK_BUFFER_UNMAP, request, .id = 9));
	EXPECT_EQ(bad, CALL(guest, WEFT_LINK_PROGRAM_LOAD, program_load, { .id = 9 }, 9, 16));
	EXPECT_EQ(bad, CALL(guest, WEFT_LINK_PROGRAM_LOAD, program_load, { .id = 9 }, DATA, 16));
	EXPECT_EQ(bad,
		  CALL(guest, WEFT_LINK_PROGRAM_LOAD, program_load, { .id = 9 }, CODE, MEMORY));
	EXPECT_EQ(bad, CALL(guest, WEFT_LINK_PROGRAM_FREE, request, .id = 9));
	EXPECT_EQ(bad,
		  CALL(guest, WEFT_LINK_QUEUE_CREATE, queue_create, { .id = 9 }, .priority = 2));
	EXPECT_EQ(bad, CALL(guest, WEFT_LINK_QUEUE_DESTROY, request, .id = 9));
	EXPECT_EQ(bad, CALL(guest, WEFT_LINK_CANCEL, cancel, { .id = 9 }));
	EXPECT_EQ(bad, answer(guest, post_job(guest, 9, 0, 0)));
	EXPECT_EQ(WEFT_FAULT_REGION, answer(guest, post_job(guest, QUICK, 0, 16)));
	EXPECT_EQ(WEFT_FAULT_DEPENDENCY,
		  answer(guest, post_job(guest, QUICK, WEFT_LINK_JOB_CHAINED, 0)));
	EXPECT_TRUE(computes(guest));
	EXPECT_EQ(0, MAP(guest, WEFT_LINK_MAX_BUFFERS - 1, 0, MEMORY - PAGE, PAGE));
}

TEST_F(weftd, a_running_job_keeps_its_objects_and_the_heartbeat)
{
	struct guest *guest = &self->guest;
	uint64_t endless = post_job(guest, ENDLESS, 0, 0);
	uint64_t chained = post_job(guest, QUICK, WEFT_LINK_JOB_CHAINED, 0);
	uint64_t refused = post_job(guest, 9, 0, 0), last = post_job(guest, QUICK, 0, 0);

	EXPECT_NE(0, CALL(guest, WEFT_LINK_BUFFER_UNMAP, request, .id = DATA));
	EXPECT_NE(0, CALL(guest, WEFT_LINK_PROGRAM_FREE, request, .id = ENDLESS));
	EXPECT_NE(0, CALL(guest, WEFT_LINK_QUEUE_DESTROY, request, .id = 0));
	for (int beats = 0; beats < 3; beats++) {
		uint32_t before = LOAD(guest->control->firmware.heartbeat);

		WAIT_UNTIL(LOAD(guest->control->firmware.heartbeat) != before);
	}
	EXPECT_TRUE(computes(&self->bystander));

	EXPECT_EQ(0, CALL(guest, WEFT_LINK_CANCEL, cancel, { .id = 0 }, endless, chained));
	EXPECT_EQ(WEFT_FAULT_CANCELLED, answer(guest, endless));
	EXPECT_EQ(WEFT_FAULT_CANCELLED, answer(guest, chained));
	EXPECT_EQ(WEFT_FAULT_MALFORMED, answer(guest, refused));
	EXPECT_EQ(0, answer(guest, last));
	EXPECT_EQ(0, CALL(guest, WEFT_LINK_PROGRAM_FREE, request, .id = ENDLESS));
	EXPECT_EQ(0, CALL(guest, WEFT_LINK_QUEUE_DESTROY, request, .id = 0));
}

TEST_F(weftd, a_job_that_overruns_fails_alone)
{
	ASSERT_EQ(0, stop_weftd(self, SIGINT));
	start_weftd(self, "20");
	EXPECT_EQ(WEFT_FAULT_TIMEOUT, answer(&self->guest, post_job(&self->guest, ENDLESS, 0, 0)));
	EXPECT_TRUE(computes(&self->guest));
}

TEST_F(weftd, a_broken_ring_resets_only_its_own_link)
{
	static const struct {
		uint32_t size, tail_skew, head_skew;
	} breaks[] = {
		{ 0 },
		{ 16 },
		{ 28, 8 },
		{ 32 },
		{ WEFT_LINK_MAX_REQUEST + 8, WEFT_LINK_MAX_REQUEST },
		{ 24, WEFT_LINK_REQUEST_RING_SIZE },
		{ 24, -22u },
		{ 24, 0, 64 },
	};
	struct guest *guest = &self->guest;

	for (size_t i = 0; i < sizeof(breaks) / sizeof(breaks[0]); i++) {
		post_job(guest, ENDLESS, 0, 0);
		WAIT_UNTIL(LOAD(guest->control->requests.head) == guest->tail);
		put(guest, &(struct weft_link_request){ breaks[i].size }, 24);
		guest->tail += breaks[i].tail_skew;
		STORE(guest->control->replies.head, guest->head + breaks[i].head_skew);
		publish(guest);
		wait_for_generation(guest);
		EXPECT_EQ(guest->head, guest->control->replies.tail);
		EXPECT_TRUE(computes(&self->bystander));
		start_guest(guest, 0);
		EXPECT_TRUE(computes(guest));
	}
}

TEST_F(weftd, too_many_pending_requests_reset_the_link)
{
	struct guest *guest = &self->guest;

	for (int i = 0; i < WEFT_LINK_MAX_PENDING; i++)
		post_job(guest, i < 500 ? QUICK : ENDLESS, 0, 0);
	WAIT_UNTIL(LOAD(guest->control->requests.head) == guest->tail);
	EXPECT_TRUE(computes(&self->bystander));
	EXPECT_EQ(guest->generation, LOAD(guest->control->firmware.generation));
	post_job(guest, QUICK, 0, 0);
	wait_for_generation(guest);
}

TEST_F(weftd, random_requests_do_no_harm)
{
	static const uint32_t words[] = { 0,	  0,	     0, 0,  0,	  0,
					  1,	  1,	     2, 16, PAGE, WEFT_LINK_HEAP_OFFSET,
					  MEMORY, UINT32_MAX };
	static const uint32_t sizes[] = { 24, 24, 32, 40, 40, 64 };
	struct guest *guest = &self->guest;
	int accepted = 0;

	srandom(1);
	for (int round = 0; round < 5000; round++) {
		union {
			struct weft_link_request header;
			uint32_t words[16];
		} request;

		if (round % 100 == 0) {
			stop_guest(guest);
			start_guest(guest, 0);
			MUST(!CALL(guest, WEFT_LINK_PROGRAM_FREE, request, .id = ENDLESS));
		}
		for (int i = 0; i < 16; i++)
			request.words[i] = words[random() % (sizeof(words) / sizeof(words[0]))];
		accepted +=
			!answer(guest, post(guest, random() % 11, &request, sizes[random() % 6]));
	}
	EXPECT_LT(50, accepted);
}

TEST_F(weftd, a_vm_may_leave_in_the_middle_of_a_job)
{
	struct guest *guest = &self->guest;

	EXPECT_TRUE(computes(guest));
	post_job(guest, ENDLESS, 0, 0);
	close(guest->socket);
	WAIT_UNTIL(lseek(guest->memory, WEFT_LINK_HEAP_OFFSET, SEEK_DATA) < 0);
	connect_guest(guest, &self->address);
	EXPECT_TRUE(computes(guest));
}

TEST_F(weftd, a_killed_worker_is_replaced_with_memory_intact)
{
	struct guest *guests[] = { &self->guest, &self->bystander };
	pid_t worker = (pid_t)proc_number(self->pid, "children", "");

	ASSERT_LT(0, worker);
	self->guest.data[9] = 9;
	post_job(&self->guest, ENDLESS, 0, 0);
	kill(worker, SIGKILL);
	for (int i = 0; i < 2; i++) {
		wait_for_generation(guests[i]);
		EXPECT_EQ(-1, kill(worker, 0));
		start_guest(guests[i], 0);
		EXPECT_TRUE(computes(guests[i]));
	}
	EXPECT_EQ(9, self->guest.data[9]);
}

TEST_F(weftd, the_worker_dies_with_the_supervisor_whose_socket_is_then_replaced)
{
	pid_t worker = (pid_t)proc_number(self->pid, "children", "");
	struct stat stale, fresh;

	ASSERT_LT(0, worker);
	ASSERT_EQ(0, prctl(PR_SET_CHILD_SUBREAPER, 1));
	/* Stopped, it cannot notice for itself. */
	kill(worker, SIGSTOP);
	EXPECT_EQ(-SIGKILL, stop_weftd(self, SIGKILL));
	EXPECT_EQ(-SIGKILL, exit_status(worker));

	/* Held open, so that the new socket cannot have the same inode. */
	ASSERT_EQ(0, fstat(open(self->address.sun_path, O_PATH | O_CLOEXEC), &stale));
	self->pid = WEFTD("--socket", self->address.sun_path, "--memory", "8M");
	WAIT_UNTIL(!stat(self->address.sun_path, &fresh) && fresh.st_ino != stale.st_ino);
	connect_guest(&self->bystander, &self->address);
}

static long count_switches(pid_t pid)
{
	return proc_number(pid, "status", "\nvoluntary_ctxt_switches:") +
	       proc_number(pid, "status", "\nnonvoluntary_ctxt_switches:");
}

TEST_F(weftd, nothing_wakes_when_idle)
{
	pid_t worker = (pid_t)proc_number(self->pid, "children", "");
	long before, after = count_switches(self->pid) + count_switches(worker);
	uint32_t heartbeat;

	EXPECT_TRUE(computes(&self->guest));
	do {
		before = after;
		heartbeat = LOAD(self->guest.control->firmware.heartbeat);
		usleep(2 * WEFT_LINK_HEARTBEAT_MS * 1000);
		after = count_switches(self->pid) + count_switches(worker);
	} while (after != before || heartbeat != LOAD(self->guest.control->firmware.heartbeat));
}

TEST_HARNESS_MAIN
