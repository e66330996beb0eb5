// SPDX-License-Identifier: MIT
/* What weft doctor can tell from the kernel, sysfs and the user database. */
#include <glob.h>
#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "doctor.h"

#define MIN_KERNEL "6.12"
#define IVSHMEM_ID "PCI_ID=1AF4:1110"
#define GET_KERNEL                                                                          \
	"on Debian 12: sudo apt install linux-image-" MIN_KERNEL "-$(dpkg "                 \
	"--print-architecture) linux-headers-" MIN_KERNEL "-$(dpkg --print-architecture), " \
	"and reboot. The embedded device needs no driver"

static bool exists(const char *path)
{
	return !access(path, F_OK);
}

static bool file_has(const char *path, const char *text)
{
	FILE *file = fopen(path, "re");
	char *line = NULL;
	bool found = false;
	size_t size = 0;

	if (!file)
		return false;
	while (!found && getline(&line, &size, file) >= 0)
		found = strstr(line, text);
	free(line);
	fclose(file);
	return found;
}

/* Whether a file that matches @pattern has @text, or with NULL whether there is one. */
static bool any_file_has(const char *pattern, const char *text)
{
	glob_t files = { 0 };
	bool found = false;

	if (!glob(pattern, 0, NULL, &files))
		for (size_t i = 0; !found && i < files.gl_pathc; i++)
			found = !text || file_has(files.gl_pathv[i], text);
	globfree(&files);
	return found;
}

static bool check_kernel(struct doctor *doctor, const char *release)
{
	if (strverscmp(release, MIN_KERNEL) < 0) {
		doctor_note(doctor, VERDICT_PROBLEM, "kernel",
			    "Linux %s is too old for the driver, which needs " MIN_KERNEL, release);
	} else if (exists("/sys/class/drm") && !exists("/sys/class/accel")) {
		doctor_note(doctor, VERDICT_PROBLEM, "kernel",
			    "Linux %s was built without CONFIG_DRM_ACCEL", release);
	} else {
		doctor_note(doctor, VERDICT_OK, "kernel", "Linux %s", release);
		return true;
	}
	doctor_advise(doctor, GET_KERNEL);
	return false;
}

static bool needs_signatures(void)
{
	return file_has("/sys/module/module/parameters/sig_enforce", "Y") ||
	       file_has("/sys/kernel/security/lockdown", "[integrity]") ||
	       file_has("/sys/kernel/security/lockdown", "[confidentiality]");
}

static bool check_module(struct doctor *doctor, const char *release)
{
	char path[PATH_MAX];

	if (exists("/sys/module/weft")) {
		doctor_note(doctor, VERDICT_OK, "module", "weft.ko is loaded");
		return true;
	}
	snprintf(path, sizeof(path), "/lib/modules/%s/modules.dep", release);
	if (!file_has(path, "/weft.ko")) {
		doctor_note(doctor, VERDICT_PROBLEM, "module",
			    "weft.ko is not loaded, nor installed for this kernel");
		doctor_advise(doctor,
			      "sudo apt install linux-headers-%s weft-dkms; sudo modprobe weft",
			      release);
	} else if (needs_signatures()) {
		doctor_note(doctor, VERDICT_PROBLEM, "module",
			    "weft.ko is not loaded, and this kernel takes only signed modules");
		doctor_advise(doctor, "sudo modprobe weft. If that says the key was rejected: sudo "
				      "mokutil --import /var/lib/dkms/mok.pub, and reboot");
	} else {
		doctor_note(doctor, VERDICT_PROBLEM, "module", "weft.ko is not loaded");
		doctor_advise(doctor, "sudo modprobe weft");
	}
	return false;
}

static void check_firmware(struct doctor *doctor)
{
	if (any_file_has("/sys/bus/*/drivers/weft/*/accel/accel*", NULL)) {
		doctor_note(doctor, VERDICT_PROBLEM, "nodes",
			    "the kernel has a device, but " ACCEL_NODES " lacks its node");
		doctor_advise(doctor, "give this container the device; see 'weft devices --cdi'");
	} else if (any_file_has("/sys/bus/pci/devices/*/uevent", IVSHMEM_ID)) {
		doctor_note(doctor, VERDICT_PROBLEM, "weftd",
			    "the driver has not taken this machine's ivshmem device");
		doctor_advise(
			doctor,
			"read 'sudo dmesg | grep weft'. QEMU must be on weftd's socket, and the "
			"host's weftd and this weft.ko must speak one version");
	} else {
		doctor_note(doctor, VERDICT_PROBLEM, "weftd", "no weftd is running with --local");
		doctor_advise(doctor,
			      "sudo systemctl start weftd. If it fails, 'journalctl -u weftd' "
			      "says why, such as a weft.ko of another version");
	}
}

void doctor_explain_absence(struct doctor *doctor)
{
	struct utsname host = { 0 };

	uname(&host);
	if (check_kernel(doctor, host.release) && check_module(doctor, host.release))
		check_firmware(doctor);
}

static bool is_listed(const struct group *group, const char *user)
{
	for (char **member = group->gr_mem; *member; member++)
		if (!strcmp(*member, user))
			return true;
	return false;
}

void doctor_explain_refusal(struct doctor *doctor, const char *name, int err)
{
	const struct passwd *user = getpwuid(geteuid());
	const struct group *group;
	struct stat node;
	char path[64];

	snprintf(path, sizeof(path), ACCEL_NODES "/%s", name);
	if (err == -EPERM || stat(path, &node) || !eaccess(path, R_OK | W_OK)) {
		doctor_note(doctor, VERDICT_PROBLEM, name,
			    "a cgroup, a mount or a security module forbids %s", path);
		doctor_advise(doctor,
			      "give the container the device, or the unit DeviceAllow=%s rw", path);
		return;
	}
	if (!node.st_gid || (node.st_mode & 0060) != 0060) {
		doctor_note(doctor, VERDICT_PROBLEM, name, "no permission: only root may open %s",
			    path);
		doctor_advise(doctor,
			      "install weft-dkms for its udev rule, which opens the node to "
			      "the group render, and run: sudo udevadm trigger -s accel");
		return;
	}
	group = getgrgid(node.st_gid);
	doctor_note(doctor, VERDICT_PROBLEM, name, "no permission: %s is for the group %s", path,
		    group ? group->gr_name : "of the host's choice");
	if (!group || !user)
		doctor_advise(doctor, "add the group %u to this process", node.st_gid);
	else if (is_listed(group, user->pw_name))
		doctor_advise(doctor, "log in again, since %s joined the group after this login",
			      user->pw_name);
	else
		doctor_advise(doctor, "sudo usermod -aG %s %s, and log in again", group->gr_name,
			      user->pw_name);
}
