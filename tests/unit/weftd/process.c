// SPDX-License-Identifier: MIT
/* Starts a weftd, and reads what /proc says of it. */
#include <dirent.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "process.h"

const char *build_path(const char *name)
{
	static char path[2 * PATH_MAX];
	char self[PATH_MAX] = "";

	REQUIRE(readlink("/proc/self/exe", self, sizeof(self) - 1) > 0);
	snprintf(path, sizeof(path), "%s/../%s", dirname(self), name);
	return path;
}

pid_t weftd_spawn(const char *log, const char *const *args)
{
	pid_t pid = fork();

	REQUIRE(pid >= 0);
	if (pid)
		return pid;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	REQUIRE(dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO) >= 0);
	REQUIRE(!log || dup2(open(log, O_WRONLY | O_CREAT | O_APPEND, 0600), STDERR_FILENO) >= 0);
	execv(getenv("WEFTD") ?: build_path("weftd"), (char *const *)args);
	abort();
}

int exit_status(pid_t pid)
{
	int status;

	REQUIRE(waitpid(pid, &status, 0) == pid);
	return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

long proc_number(pid_t pid, pid_t tid, const char *name, const char *key)
{
	char text[8192] = "";
	int fd;

	snprintf(text, sizeof(text), "/proc/%d/task/%d/%s", pid, tid, name);
	fd = open(text, O_RDONLY);
	memset(text, 0, sizeof(text));
	REQUIRE(fd >= 0 && read(fd, text, sizeof(text) - 1) >= 0 && strstr(text, key));
	close(fd);
	return strtol(strstr(text, key) + strlen(key), NULL, strstr(key, "Cap") ? 16 : 10);
}

pid_t worker_of(pid_t weftd)
{
	return (pid_t)proc_number(weftd, weftd, "children", "");
}

size_t list_threads(pid_t pid, pid_t *tids, size_t max)
{
	const struct dirent *entry;
	size_t count = 0;
	char path[32];
	DIR *folder;

	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	folder = opendir(path);
	REQUIRE(folder);
	while ((entry = readdir(folder))) {
		REQUIRE(count < max);
		tids[count] = (pid_t)strtol(entry->d_name, NULL, 10);
		count += tids[count] != 0;
	}
	closedir(folder);
	return count;
}

long count_switches(pid_t pid)
{
	pid_t tids[MAX_THREADS];
	long sum = 0;

	for (size_t i = list_threads(pid, tids, MAX_THREADS); i--;)
		sum += proc_number(pid, tids[i], "status", "\nvoluntary_ctxt_switches:") +
		       proc_number(pid, tids[i], "status", "\nnonvoluntary_ctxt_switches:");
	return sum;
}
